"""Makes pods of each kind of Kubernetes workload, for the tests on a real API server.

Kubernetes' own controllers are real. The operators of PyTorchJob, JobSet and KubeRay do not run
here, so these functions make their objects with the owners, labels and variables that they set.
"""

KINDS = {
    "kubeflow.org/v1": ["PyTorchJob"],
    "jobset.x-k8s.io/v1alpha2": ["JobSet"],
    "trainer.kubeflow.org/v1alpha1": ["TrainJob"],
    "ray.io/v1": ["RayJob", "RayCluster"],
}
SCRIPT = "import gpu, os, tlens; gpu.init(); gpu.launch('k'); print(os.environ['PYTHONPATH'])"


def container(name="main", **more):
    """Like vLLM's, it leaves the command to its image."""
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    gpu = {"limits": {"nvidia.com/gpu": 1}}
    own = {"name": name, "image": "job", "args": ["-c", SCRIPT], "resources": gpu}
    return own | {"securityContext": confined} | more


def template(labels=None, containers=None, restart="Never", **metadata):
    user = {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}}
    spec = {"containers": containers or [container()], "securityContext": user}
    return {"metadata": {"labels": labels} | metadata, "spec": spec | {"restartPolicy": restart}}


def create(kube, api_version, kind, owner=None, spec=None, namespace="ml", **metadata):
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        metadata["ownerReferences"] = [reference]
    head = {"apiVersion": api_version, "kind": kind}
    return kube.create(head | {"metadata": metadata | {"namespace": namespace}, "spec": spec or {}})


def pod(kube, made, owner=None, **metadata):
    return create(kube, "v1", "Pod", owner, made["spec"], **made["metadata"], **metadata)


def pytorch_job(kube):
    job = create(kube, "kubeflow.org/v1", "PyTorchJob", generateName="bert-")
    name, pods = job["metadata"]["name"], []
    for rank, role in enumerate(["master", "worker"]):
        labels = {"job-name": name, "replica-type": role, "replica-index": "0"}
        labels = {f"training.kubeflow.org/{key}": value for key, value in labels.items()}
        env = {"RANK": rank, "PET_NODE_RANK": rank, "WORLD_SIZE": 2, "PET_NNODES": 2}
        env = [{"name": key, "value": str(value)} for key, value in env.items()]
        made = template(labels, [container("pytorch", env=env)])
        pods.append(pod(kube, made, job, name=f"{name}-{role}-0"))
    return pods


def job_set(kube):
    """As Kubeflow's Trainer makes it. Returns the pods of its first start and of a restart."""
    train = create(kube, "trainer.kubeflow.org/v1alpha1", "TrainJob", name="llama")
    owner = create(kube, "jobset.x-k8s.io/v1alpha2", "JobSet", train, name="llama")
    for attempt in "01":
        labels = {"jobset-name": "llama", "jobset-uid": owner["metadata"]["uid"]}
        labels |= {"restart-attempt": attempt}
        for index in "01":
            own = labels | {"replicatedjob-name": "node", "job-index": index}
            own = {f"jobset.sigs.k8s.io/{key}": value for key, value in own.items()}
            spec = {"completionMode": "Indexed", "completions": 2, "parallelism": 2}
            spec["template"] = template(own)
            create(kube, "batch/v1", "Job", owner, spec, name=f"llama-node-{index}", labels=own)
        yield from kube.pods("ml", f"jobset.sigs.k8s.io/restart-attempt={attempt}", 4)
        kube.kubectl("-n", "ml", "delete", "jobs", "-l", "jobset.sigs.k8s.io/jobset-name=llama")


def ray_job(kube):
    job = create(kube, "ray.io/v1", "RayJob", name="tune")
    cluster = create(kube, "ray.io/v1", "RayCluster", job, name="tune-x7k2p")
    for role in ("head", "worker"):
        labels = {"ray.io/cluster": "tune-x7k2p", "ray.io/node-type": role}
        yield pod(kube, template(labels), cluster, generateName=f"tune-x7k2p-{role}-")


def deployment(kube):
    labels = {"app": "vllm"}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}}
    spec["template"] = template(labels, restart="Always")
    create(kube, "apps/v1", "Deployment", spec=spec, name="vllm")
    pods = kube.pods("ml", "app=vllm", 2)
    yield from pods
    kube.kubectl("-n", "ml", "delete", "deployment", "vllm")


def cron_job(kube):
    spec = {"schedule": "0 0 1 1 *", "suspend": True}
    spec["jobTemplate"] = {"spec": {"template": template({"app": "nightly"})}}
    create(kube, "batch/v1", "CronJob", spec=spec, name="nightly")
    for name in ("nightly-1", "nightly-2"):
        kube.kubectl("-n", "ml", "create", "job", name, "--from=cronjob/nightly")
    return kube.pods("ml", "app=nightly", 2)
