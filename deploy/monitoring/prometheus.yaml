# What to add to Prometheus's own config. The rules know these jobs by the start of their names.
rule_files: [rules.yaml]
scrape_configs:
  - job_name: tlens-collector
    scheme: https
    # The token is from `tlens token add prometheus`, and the name is one of `tlens certs --host`.
    authorization: {credentials_file: /etc/prometheus/tlens/token}
    tls_config: {ca_file: /etc/prometheus/tlens/ca.crt, server_name: tlens.example.com}
    static_configs:
      - targets: [tlens.example.com:7413]
  - job_name: tlens-agent
    static_configs:
      - targets: [gpu1.example.com:7414]
