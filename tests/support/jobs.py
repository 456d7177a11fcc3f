"""Runs MPI jobs that use shared memory alone, in a network namespace with nothing but loopback."""

import collections

ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_osc": "sm", "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_if_base_do_not_resolve": "1", "PMIX_MCA_ptl_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1", "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none", "OMPI_MCA_odls_base_sigkill_timeout": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "UCX_TLS": "self,posix", "UCX_NET_DEVICES": "lo", "UCX_LOG_LEVEL": "error", "FI_PROVIDER": "shm",
    "HYDRA_LAUNCHER": "fork", "HYDRA_IFACE": "lo", "HWLOC_COMPONENTS": "-gl,-opencl",
    "OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "1",
}
ISOLATED = ["unshare", "--net", "--uts", "sh", "-c",
            'busybox ip link set lo up && hostname localhost && exec "$@"', "sh"]
LIBRARIES = "openmpi", "mpich"


def mpirun(library, ranks, *argv):
    return [f"mpirun.{library}", "-n", ranks, *argv]


def fixture(lab, name, library):
    return lab.copy(f"parallel/{name}{'-mpich' if library == 'mpich' else ''}")


def start(lab, argv, env=None):
    return lab.start(*ISOLATED, *argv, env=ENVIRONMENT | (env or {}))


def record(lab, argv, *options, env=None):
    """Traces a launcher from start to end. Gives its Result and the Profile."""
    return lab.launch(argv, "--mpi", *options, prefix=ISOLATED, env=ENVIRONMENT | (env or {}))


def figures(profile):
    """{(rank, function): (calls, sent, received, unsized)}"""
    return {(row["rank"], row["function"]):
            (row["calls"], row["sent_bytes"], row["received_bytes"], row["unknown_size_messages"])
            for row in profile.rows("mpi")}


def traffic(profile):
    """{(sender, receiver): (messages, bytes)}"""
    return {(row["sender"], row["receiver"]): (row["messages"], row["bytes"]) for row in profile.rows("traffic")}


def sums(lines, key_words):
    """Adds up the numbers of the lines that start with the same words."""
    totals = collections.defaultdict(list)
    for words in lines:
        totals[tuple(int(word) if word.isdigit() else word for word in words[:key_words])].append(words[key_words:])
    return {key: tuple(sum(map(int, column)) for column in zip(*rows)) for key, rows in totals.items()}


def tagged(stdout, tag):
    """The words after `tag`, on each line that starts with it."""
    return [line.split()[1:] for line in stdout.splitlines() if line.startswith(tag + " ")]


def monitored_traffic(directory):
    """What Open MPI's own monitoring wrote of the program's point-to-point messages."""
    lines = [line.split() for path in directory.glob("monitored.*.prof") for line in path.read_text().splitlines()]
    return {(int(words[1]), int(words[2])): (int(words[5]), int(words[3])) for words in lines if words[:1] == ["E"]}


def monitoring(directory):
    return {"OMPI_MCA_pml": "ob1,monitoring", "OMPI_MCA_pml_monitoring_enable": "2",
            "OMPI_MCA_pml_monitoring_enable_output": "3",
            "OMPI_MCA_pml_monitoring_filename": str(directory / "monitored")}


def write_hpcc_input(directory, size):
    """One matrix of that size, on a grid of 1 by 2 ranks. hpcc reads the first word of each line."""
    words = f"- - HPL.out 8 1 {size} 1 40 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0"
    (directory / "hpccinf.txt").write_text("\n".join(words.split()) + "\n")
