"""The section that times the OpenCL plug-in beside the cpu backend."""

from bench.cases import generated
from bench.latency import first_line, net_milliseconds, open_checked, smallest_model
from bench.plan import Plan
from bench.reference import reference_for
from bench.report import Table
from bench.runtimes import SATU
from bench.timing import interleave

NETWORKS = ("mobilenet-v2-f32", "resnet-50-f32", "minilm-f32", "dinov2-small-f32")


def opencl(plan: Plan) -> list[Table]:
    """Takes two networks of each suite, and each model of the folder that the plug-in runs with no fallback."""
    satu, table = SATU.load(), Table("OpenCL beside cpu")
    try:
        device = satu.load(str(smallest_model()), backends="opencl").isa
    except satu.Error as error:
        table.skipped.append(first_line(error))
        return [table]
    threads = max(plan.threads)
    table.note = (
        f"The device is {device}. It runs every operator, and its time includes the transfers. "
        f"cpu has {threads} threads. The error is the largest difference from the reference over its largest magnitude."
    )
    cases = generated([case for case in plan.suite + plan.exports if case.name in NETWORKS])
    for case in plan.folder:
        try:
            satu.load(str(case.path), backends="opencl").session()
            cases.append(case)
        except satu.Error as error:
            if error.status != satu.Status.UNSUPPORTED:
                table.failures.append(f"{case.name}: {first_line(error)}")
    for case in cases:
        on_cpu, on_device = open_checked(case, threads, table), open_checked(case, 1, table, backends="opencl")
        if on_cpu and on_device:
            timing = interleave(on_cpu.invoke, on_device.invoke, plan.brief_method)
            cpu_ms, device_ms = net_milliseconds(timing.first, SATU), net_milliseconds(timing.second, SATU)
            row = {"Model": case.name, "cpu, ms": cpu_ms, "opencl, ms": device_ms, "Ratio": cpu_ms / device_ms}
            table.rows.append(row | {"opencl error": reference_for(case).relative_error(on_device.outputs)})
    return [table]
