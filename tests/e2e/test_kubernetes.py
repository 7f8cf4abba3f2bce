"""The chart, checked by Helm and Kubernetes' schemas, and its containers run as plain processes."""

import re
import socket
import ssl
import urllib.request

import kubernetes_validate
import pytest
import yaml

from rig import ROOT, tool, wait_for

CHART = ROOT / "deploy/helm/tlens"
FIELDS = {
    "metadata.labels['batch.kubernetes.io/controller-uid']": "5b1c0a52-7a53-4f0e-9d0e-0c1f6a1c2b3d",
    "metadata.labels['batch.kubernetes.io/job-name']": "tlens-example",
    "metadata.name": "tlens-example-0",
    "metadata.namespace": "ml",
    "spec.nodeName": "gpu1",
}


def render(rig, **values):
    flags = [f"--set={key.replace('_', '.')}={value}" for key, value in values.items()]
    flags += ["--set=example.enabled=true", "--namespace=ml", "--kube-version=1.29.0"]
    rig.call(tool("helm"), "lint", "--strict", CHART, *flags)
    text = rig.call(tool("helm"), "template", "tlens", CHART, *flags).stdout
    return {it["kind"]: it for it in yaml.safe_load_all(text) if it}


class Pod:
    """Each volume is a folder, and every address is on loopback."""

    def __init__(self, rig, objects, kind):
        self.rig, self.spec = rig, objects[kind]["spec"]["template"]["spec"]
        self.folders = {"data": rig.dir / "claim"}
        for volume in self.spec["volumes"]:
            folder = rig.dir / kind / volume["name"]
            if "secret" in volume:
                folder = rig.dir / "c" / volume["secret"]["secretName"].removeprefix("tlens-")
            elif "hostPath" in volume:
                folder = rig.dir / "node" / volume["hostPath"]["path"].lstrip("/")
            elif "configMap" in volume:
                for name, text in objects["ConfigMap"]["data"].items():
                    rig.write(folder / name, text)
            folder.mkdir(parents=True, exist_ok=True)
            self.folders[volume["name"]] = folder

    def open(self, name):
        """A container, with its command and variables."""
        every = [*self.spec.get("initContainers", []), *self.spec["containers"]]
        [container] = [it for it in every if it["name"] == name]
        places = {it["mountPath"]: self.folders[it["name"]] for it in container["volumeMounts"]}
        places["/opt/tlens"] = self.rig.build

        def place(text):
            text = re.sub(r"0\.0\.0\.0|tlens-collector\.ml\.svc", "127.0.0.1", text)
            if not re.search(r"(^|=)/", text):
                return text
            flag, path = text.split("/", 1)
            [mount] = [it for it in places if f"/{path}/".startswith(f"{it}/")]
            return f"{flag}{places[mount]}{path[len(mount) - 1 :]}"

        env = {
            it["name"]: place(it["value"])
            if "value" in it
            else FIELDS[it["valueFrom"]["fieldRef"]["fieldPath"]]
            for it in container.get("env", [])
        }
        return container, [place(word) for word in container["command"]], env

    def serve(self, name):
        """Returns once the kubelet's probes would pass."""
        container, (program, *args), env = self.open(name)
        daemon = self.rig.daemon(program.rsplit("tlens-", 1)[1], *args, env=env)
        ports = {it["name"]: it["containerPort"] for it in container["ports"]}
        probes = [value["httpGet"] for key, value in container.items() if key.endswith("Probe")]
        assert len(probes) >= 2
        trust = ssl.create_default_context(cafile=self.rig.dir / "c/client/ca.crt")
        for probe in probes:
            url = f"{probe.get('scheme', 'http')}://127.0.0.1:{ports[probe['port']]}{probe['path']}"
            urllib.request.urlopen(url, context=trust).close()
        return daemon


def free_ports(*names):
    held = [socket.create_server(("127.0.0.1", 0)) for _ in names]
    ports = {name: it.getsockname()[1] for name, it in zip(names, held, strict=True)}
    for it in held:
        it.close()
    return ports


@pytest.mark.plain_only
@pytest.mark.parametrize("mode", ["sidecar", "daemonset"])
def test_the_chart_fits_the_schemas_and_confines_our_containers(rig, mode):
    objects = render(
        rig,
        agent_mode=mode,
        example_pythonPath="/workspace",
        image_pullSecrets="{ours}",
        collector_storageGiB=20,
    )
    server = objects["StatefulSet"]["spec"]["template"]["spec"]
    assert server["imagePullSecrets"] == [{"name": "ours"}]
    assert "--data-max=16384MiB" in server["containers"][0]["command"]
    assert ("DaemonSet" in objects) == (mode == "daemonset")
    for it in objects.values():
        kubernetes_validate.validate(it, "1.29", strict=True)
        pod = it.get("spec", {}).get("template", {}).get("spec", {})
        for container in [*pod.get("initContainers", []), *pod.get("containers", [])]:
            if container["name"] == "train":
                assert {"name": "PYTHONPATH", "value": "/tlens/python:/workspace"} in container[
                    "env"
                ]
                continue
            assert container["resources"]["limits"]["memory"]
            assert (
                container["securityContext"].get("runAsNonRoot")
                or container["command"][0] == "chown"
            )
    misspelt = ["template", CHART, "--set=agent.mod=daemonset"]
    assert "'mod'" in rig.call(tool("helm"), *misspelt, code=1).stderr


@pytest.mark.parametrize("mode", ["sidecar", "daemonset"])
def test_the_rendered_containers_trace_a_job_and_drain_through_an_outage(rig, mode):
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    reader = rig.tlens("token", "--tls", "c/collector", "add", "ada").stdout.strip()
    ports = ("collector_port", "collector_pagePort", "collector_metricsPort", "agent_metricsPort")
    objects = render(rig, agent_mode=mode, **free_ports(*ports))
    server, job = Pod(rig, objects, "StatefulSet"), Pod(rig, objects, "Job")
    rig.call(*job.open("tlens-capture")[1])
    agent = (job if mode == "sidecar" else Pod(rig, objects, "DaemonSet")).serve("tlens-agent")

    env = job.open("train")[2] | {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "JOB_COMPLETION_INDEX": 0}
    rig.call(*rig.job("import tlens; gpu.launch('k', count=3); tlens.step()"), env=env)
    wait_for(lambda: "cannot send" in agent.log())
    agent.process.terminate()
    wait_for(lambda: "stopping" in agent.log())
    collector = server.serve("collector")
    assert agent.process.wait() == 0

    rig.env |= {
        "TLENS_SERVER": collector.address,
        "TLENS_CREDENTIALS": "c/client",
        "TLENS_TOKEN": reader,
    }
    run = rig.run()
    assert (run["job"], run["launches"], run["state"]) == ("ml/tlens-example", 3, "complete")
    assert run["sources"][0]["source"]["host"] == "gpu1"
