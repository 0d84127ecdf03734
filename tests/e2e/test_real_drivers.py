"""Answers that real drivers and schedulers give, by their sources and manuals."""

import os

import pytest
from harness import HOSTPROBE, alarms, blocking, change, check, devices, only_alarm, shaped, simulate, slow

NO_PEER_MEMORY = {"/sys/module/nvidia_peermem": None}


def two_rails(gpu=None, **fields):
    scenario = shaped(["S5(G5 N5) S5(G5 N5)"], sockets=1, **fields)
    gpus = [device["bdf"] for device in devices(scenario, "gpu")]
    change(scenario, gpus, **gpu or {})
    return scenario, gpus


def test_a_dma_buf_that_cannot_be_mapped_is_not_blamed_on_the_memlock_limit():
    scenario, gpus = two_rails({"peermem": False}, memlock_kib=1 << 20, files=NO_PEER_MEMORY)
    report = check(scenario, faults=[{"kind": "no_gpudirect", "at": f"gpu:{gpus[1]}"}])
    assert only_alarm(report, "fail", "gpu.no_gpudirect")["suspects"] == [f"gpu:{gpus[1]}"]


def test_paths_that_the_gpu_driver_refuses_cost_no_context():
    scenario, _ = two_rails({"peermem": False}, distant_gpu={"registration": "refused"}, files=NO_PEER_MEMORY)
    report = check(scenario)
    assert (report["verdict"], report["driver_calls"]["creating a GPU context"]) == ("pass", 1)
    assert [path["job"] for path in report["paths"] if path["state"] == "broken"] == [False, False]


@pytest.mark.parametrize("own_context, contexts", [(False, 1), (True, 2)])
def test_peer_memory_costs_more_contexts_only_where_the_driver_refuses_a_mapped_buffer(own_context, contexts):
    report = check(two_rails({"dmabuf": False, "own_context": own_context})[0])
    assert (report["verdict"], set(report["gpu_registration"].values())) == ("pass", {"peer-memory"})
    assert report["driver_calls"]["creating a GPU context"] == contexts


@pytest.mark.parametrize("error, verdict, codes", [(46, "unknown", []), (801, "unknown", []),
                                                   (214, "fail", ["device.error"])])
@pytest.mark.parametrize("without_dma_buf", ["gpu", "rnic"])
def test_a_refused_context_is_not_taken_for_missing_gpudirect(without_dma_buf, error, verdict, codes):
    scenario, gpus = two_rails()
    change(scenario, [device["bdf"] for device in devices(scenario, without_dma_buf)], dmabuf=False)
    change(scenario, gpus[1:], own_context=True, context_error=error)
    report = check(scenario)
    assert (report["verdict"], [finding["code"] for finding in alarms(report)]) == (verdict, codes)


@pytest.mark.parametrize("dmabuf", [True, False])
def test_a_host_on_which_cuda_makes_no_context_does_not_pass(dmabuf):
    assert check(two_rails({"dmabuf": dmabuf, "context_error": 46})[0])["verdict"] == "unknown"


def test_rnics_without_dma_buf_cost_only_the_context_of_the_export():
    scenario, _ = two_rails()
    change(scenario, [rnic["bdf"] for rnic in devices(scenario, "rnic")], dmabuf=False)
    report = check(scenario)
    assert (report["verdict"], report["driver_calls"]["creating a GPU context"]) == ("pass", 1)


@pytest.mark.parametrize("kind, at, fields", [("hang", "gpu", {}), ("no_gpudirect", "gpu", {}),
                                              ("slow", "pcie", {"gbps": 150}), ("corrupt", "pcie", {})])
def test_peer_memory_on_a_mapped_buffer_shows_a_gpus_fault(kind, at, fields):
    scenario, gpus = two_rails({"dmabuf": False})
    report = check(scenario, "--timeout", "6", faults=[{"kind": kind, "at": f"{at}:{gpus[1]}", **fields}])
    assert report["verdict"] == "fail"
    assert [finding["suspects"] for finding in alarms(report)] == [[f"{at}:{gpus[1]}"]]


@pytest.mark.parametrize("peermem, route", [(True, "peer-memory"), (False, "dma-buf")])
def test_amd_memory_goes_by_dma_buf_only_without_peer_memory(peermem, route):
    report = check(two_rails({"vendor": "amd", "peermem": peermem})[0])
    assert (report["verdict"], set(report["gpu_registration"].values())) == ("pass", {route})


@pytest.mark.parametrize("option", ["CONFIG_PCI_P2PDMA", "CONFIG_DMABUF_MOVE_NOTIFY"])
def test_an_amd_dma_buf_that_would_lie_in_host_memory_proves_nothing(option):
    files = {"/proc/sys/kernel/osrelease": "5.15.0\n", "/boot/config-5.15.0": f"CONFIG_PCI=y\n# {option} is not set\n"}
    report = check(two_rails({"vendor": "amd", "peermem": False}, files=files)[0])
    assert option in only_alarm(report, "fail", "gpu.no_gpudirect")["message"]


@pytest.mark.parametrize("host, words", [({"distant_gpu": {"registration": "refused"}}, "moved"),
                                         ({"files": {"/proc/sys/kernel/osrelease": "6.1.0\n"}}, "does not say")])
def test_an_amd_gpu_is_untested_unless_its_dma_buf_is_known_to_have_stayed_on_it(host, words):
    scenario, gpus = two_rails({"vendor": "amd", "peermem": False}, **host)
    report = check(scenario)
    assert (report["verdict"], alarms(report), report["gpu_registration"]) == ("unknown", [], {})
    assert all(text in blocking(report) for text in [words, *gpus])


def test_a_distant_rnic_that_gets_host_memory_spoils_no_path_by_peer_memory():
    report = check(two_rails({"vendor": "amd"}, distant_gpu={"registration": "refused"})[0])
    assert (report["verdict"], set(report["gpu_registration"].values())) == ("pass", {"peer-memory"})
    assert [path["job"] for path in report["paths"] if path["state"] == "broken"] == [False, False]


@pytest.mark.parametrize("answer, words", [({"nvml_error": 8}, "power cables"), ({"nvml_error": 11}, "interrupts"),
                                           ({"nvml_error": 15}, "off the bus"), ({"nvml_error": 16}, "reset"),
                                           ({"driver_error": 214}, "214"),
                                           ({"driver_error": 214, "vendor": "amd"}, "hipSetDevice")])
def test_a_gpu_that_its_driver_calls_broken_fails(answer, words):
    scenario, gpus = two_rails()
    change(scenario, gpus[1:], **answer)
    finding = only_alarm(check(scenario), "fail", "device.error")
    assert finding["suspects"] == [f"gpu:{gpus[1]}"] and words in finding["message"]


@pytest.mark.parametrize("error", [3, 4, 999], ids=["not supported", "no permission", "unknown"])
def test_a_gpu_that_nvml_cannot_describe_is_tested_all_the_same(error):
    assert check(two_rails({"nvml_error": error})[0])["verdict"] == "pass"


def test_a_port_that_does_not_answer_itself_gives_up_before_it_is_called_hung():
    scenario, _ = two_rails()
    devices(scenario, "rnic")[0]["loopback"] = False
    report = check(scenario, "--timeout", "10")
    assert (report["verdict"], alarms(report)) == ("unknown", []) and "own address" in blocking(report)


@pytest.mark.parametrize("instance", [" GPU-I:05", " GPU-I:05 GPU-CI:00"])
def test_an_xid_of_a_mig_instance_belongs_to_its_gpu(instance):
    scenario, gpus = two_rails()
    log = f"3,1,{10 ** 15},-;NVRM: Xid (PCI:{gpus[1][:-2]}{instance}): 48, pid=7, name=job, text\n"
    report = check(scenario | {"files": {"/dev/kmsg": log}})
    assert [finding["suspects"] for finding in alarms(report)] == [[f"gpu:{gpus[1]}"]]


@pytest.mark.parametrize("gres_conf, verdict", [
    ("# AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-3]\n", "fail"),
    ("AutoDetect=nvml\nNodeName=n1 AutoDetect=off Name=gpu File=/dev/nvidia[0-3]\n", "fail"),
    ("autodetect = NVML\r\n", "pass"),
])
def test_without_autodetect_slurm_may_number_gpus_by_their_device_files(tmp_path, gres_conf, verdict):
    scenario = shaped(["S5(G5 N5) S5(G5 N5) S5(G5 N5) S5(G5 N5)"], sockets=1)
    gpus = sorted(device["bdf"] for device in devices(scenario, "gpu"))
    scenario["files"] = {f"/proc/driver/nvidia/gpus/{gpu}/information": f"Model: \t\t H100\nDevice Minor: \t {minor}\n"
                         for gpu, minor in zip(gpus, (2, 3, 0, 1))}
    scenario["faults"] = [slow(f"pcie:{gpus[2]}", 60)]
    (tmp_path / "gres.conf").write_text(gres_conf)
    # The folder has no sinfo or scontrol, so no controller is asked.
    (tmp_path / "site.toml").write_text(f'[slurm]\nbin_dir = "{tmp_path}"\n')
    job = {"SLURM_JOB_GPUS": "0", "SLURM_CONF": str(tmp_path / "slurm.conf"), "SLURMD_NODENAME": "n1"}
    done = simulate(scenario, HOSTPROBE, "slurm", "prolog", "--config", tmp_path / "site.toml", env=os.environ | job)
    assert done.stdout.startswith(f"prolog: {verdict}"), done.stdout + done.stderr
