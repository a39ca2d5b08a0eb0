"""``verify``: a bundle and data in, three verdicts out."""

import math
import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from pyexport import files
from pyexport.bundle import Bundle, as_bundle, bundle_checksum
from pyexport.checks import directed as directed_vectors
from pyexport.checks.dispatch import run_locally
from pyexport.checks.plan import Batch, DataBatch, Plan
from pyexport.checks.result import Result, Run, Scope
from pyexport.checks.scoreboard import Part
from pyexport.checks.tally import Tally
from pyexport.checks.worker import Job, Worker
from pyexport.core.config import CoreConfig
from pyexport.core.fit import resolve_core
from pyexport.core.image import WeightFault, pack
from pyexport.core.preload import read_preload_files
from pyexport.data import Data, load_data
from pyexport.data.dataset import Raw
from pyexport.data.truth import interpret
from pyexport.errors import InputError, ToolError
from pyexport.files import PathLike
from pyexport.targets import find_target
from pyexport.targets.design import Design, read_rtl
from pyexport.tools.cache import cache_key, cache_root
from pyexport.tools.programs import require

RANDOM_SAMPLES = 25
_KEPT_WAVEFORMS = 20
Progress = Callable[[int, int], None]


def verify(
    bundle: Bundle | PathLike,
    data: Data | None = None,
    *,
    labels: PathLike | Raw | None = None,
    samples: int | None = None,
    target: str = "icarus",
    core: CoreConfig | str | None = None,
    rtl: PathLike | None = None,
    preload: PathLike | None = None,
    jobs: int | None = None,
    seed: int = 1,
    directed: str = "default",
    max_accuracy_drop: float | None = None,
    inject_weight_fault: tuple[int, int, int, int] | None = None,
    replay: str | None = None,
    waves: PathLike | None = None,
    timeout: float = 600.0,
    progress: Progress | None = None,
    command: Sequence[str] | None = None,
) -> Result:
    """Run a bundle on the core and compare every value with the reference.

    The arguments are the flags of ``pyexport verify``. ``samples=None`` takes all the data, and without
    data the inputs are random. ``progress`` is called with the work done and the work in all. ``command``
    is the command line that a failure's replay command should extend.

    A failure is a result whose ``passed`` is false. Bad input raises ``InputError``, and a missing or
    failed tool ``ToolError``.
    """
    began = time.monotonic()
    _check_options(samples, jobs, seed, directed, max_accuracy_drop, timeout)
    bundle = as_bundle(bundle)
    dataset = None if data is None else load_data(data, labels)
    if dataset:
        dataset.require_width(bundle.inputs)
    truth = interpret(dataset.labels if dataset else None, bundle.layers[-1].outputs)
    if max_accuracy_drop is not None and truth.classes is None:
        raise InputError("--max-accuracy-drop needs data with class labels. Give --data and --labels.")
    notices = [truth.notice] if truth.notice else []
    if dataset and samples and samples > dataset.count:
        notices.append(f"{samples:,} samples were asked for, and the data has only {dataset.count:,}.")
    count = min(samples or dataset.count, dataset.count) if dataset else samples or RANDOM_SAMPLES

    chosen = find_target(target)
    config = resolve_core(core, bundle.layers)
    if preload is not None and inject_weight_fault:
        raise InputError(
            "--inject-weight-fault changes the loaded image, and --preload loads none. Give one."
        )
    image = pack(bundle.layers, config, WeightFault(*inject_weight_fault) if inject_weight_fault else None)
    design = Design(config, read_rtl(rtl), {} if preload is None else read_preload_files(image, preload))
    job = Job(bundle, image, design, target, seed, timeout)
    plan = Plan(bundle, dataset, truth, count, directed, seed, chosen.batch)
    tool = f"{chosen.tool.name} {require(chosen.tool).version}"

    # BLAS gains nothing from threads on batches this small, and its idle ones spin on the simulators' cores.
    with threadpool_limits(1):
        if replay:
            scope, tally, waveform = _replay(job, plan, _parse_replay(replay), waves)
        else:
            tally = _check_all(job, plan, jobs or _usable_cores(), progress)
            scope = Scope(count, sum(len(batch.samples) for batch in plan.directed_batches))
            waveform = None
        failed_at = _failure(tally)
        if failed_at and not replay:
            try:
                waveform = _replay(job, plan, failed_at, waves)[2]
            except (ToolError, InputError) as error:
                notices.append(f"No waveform was recorded: {error}")

    run = Run(
        model=bundle.provenance.model,
        network=str(bundle.network),
        sizes=bundle.network.sizes,
        bundle_checksum=bundle_checksum(bundle),
        import_verdict=bundle.import_verdict,
        data=str(dataset) if dataset else None,
        samples=count,
        core=config.name,
        rtl_checksum=cache_key(dict(design.sources), dict(design.preload)),
        target=target,
        seed=seed,
        directed=directed,
        max_accuracy_drop=max_accuracy_drop,
        injected_fault=inject_weight_fault,
    )
    return Result(
        run,
        scope,
        tally,
        tool,
        seconds=time.monotonic() - began,
        lifted_neurons=sum(vectors.lifted for vectors in plan.vectors),
        notices=(*bundle.provenance.notices, *notices),
        replay=_replay_command(failed_at, seed, command) if failed_at else None,
        waveform=waveform,
    )


def _check_options(
    samples: int | None, jobs: int | None, seed: int, directed: str, max_drop: float | None, timeout: float
) -> None:
    if samples is not None and samples < 1:
        raise InputError(f"--samples is {samples}, so nothing would be checked. Give 1 or more, or all.")
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    if not 0 <= seed < 1 << 63:
        raise InputError(f"--seed must be 0 to 2**63 - 1, not {seed}.")
    if directed not in directed_vectors.LEVELS:
        raise InputError(f"--directed must be one of {', '.join(directed_vectors.LEVELS)}, not {directed!r}.")
    if max_drop is not None and not math.isfinite(max_drop):
        raise InputError(f"--max-accuracy-drop must be a number of points, not {max_drop}.")
    if not 0 < timeout < 1e9:
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout}.")


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _check_all(job: Job, plan: Plan, jobs: int, progress: Progress | None) -> Tally:
    total = len(plan.own_samples) + sum(batch.cost for batch in plan.directed_batches)
    tally, done = Tally(), 0
    with closing(run_locally(job, plan.batches(), jobs)) as outcomes:
        for batch, outcome in outcomes:
            tally += outcome
            done += batch.cost
            if progress:
                progress(done, total)
            if tally.fault:
                break
    return tally


def _failure(tally: Tally) -> tuple[Part, int] | None:
    failure = tally.first_mismatch or tally.fault
    return (failure.part, failure.sample) if failure and failure.part else None


def _parse_replay(text: str) -> tuple[Part, int]:
    part, _, sample = text.partition(":")
    if part not in list(Part) or not sample.isdecimal():
        raise InputError(f"can't read --replay {text}. Write PART:INDEX, where PART is {', '.join(Part)}.")
    return Part(part), int(sample)


def _replay_command(failed_at: tuple[Part, int], seed: int, command: Sequence[str] | None) -> str:
    place = "{}:{}".format(*failed_at)
    if command is None:
        return f"verify(..., seed={seed}, replay={place!r})"
    return shlex.join([*command, "--seed", str(seed), "--replay", place])


def _replay(
    job: Job, plan: Plan, place: tuple[Part, int], waves: PathLike | None
) -> tuple[Scope, Tally, str | None]:
    """Run a sample's whole batch again, since its neighbours and stalls may be what broke it."""
    batch: Batch | None = plan.batch_with(*place)
    if batch is None:
        raise InputError(
            "this run has no {}:{} to replay. Use the options of the run that failed.".format(*place)
        )
    job = replace(job, record=place)
    worker = Worker(job, job.prepare())
    with closing(worker.simulation):
        tally = worker.check(batch)
        waveform = worker.simulation.waveform()
    counts = (len(batch.samples), 0) if isinstance(batch, DataBatch) else (0, len(batch.samples))
    scope = Scope(*counts, label="replay of the batch with {}:{}".format(*place))
    if not waveform:
        return scope, tally, None
    path = waves or _spare_waveform_path(place)
    with files.atomic_file(path) as stream:
        stream.write(waveform)
    return scope, tally, os.fspath(path)


def _spare_waveform_path(place: tuple[Part, int]) -> Path:
    folder = cache_root() / "waves"
    for old in sorted(folder.glob("*.vcd"))[: 1 - _KEPT_WAVEFORMS]:
        old.unlink(missing_ok=True)
    return folder / "{}-{}-{}-{}.vcd".format(time.strftime("%Y%m%d-%H%M%S"), os.getpid(), *place)
