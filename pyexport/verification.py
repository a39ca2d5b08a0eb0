"""``verify``: a bundle and data in, three verdicts out."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from importlib import metadata

from threadpoolctl import threadpool_limits

from pyexport.bundle import Bundle, as_bundle, bundle_checksum
from pyexport.checks import directed as directed_vectors
from pyexport.checks.dispatch import Progress, check_all
from pyexport.checks.plan import Plan
from pyexport.checks.replay import Place, run_again
from pyexport.checks.result import Result, Run, Scope
from pyexport.checks.worker import Job
from pyexport.core.config import CoreConfig
from pyexport.core.fit import resolve_core
from pyexport.core.image import WeightFault, pack
from pyexport.core.preload import read_preload_files
from pyexport.data import Data, load_data
from pyexport.data.dataset import Raw
from pyexport.data.truth import interpret
from pyexport.errors import InputError, PyexportError
from pyexport.files import PathLike
from pyexport.targets import find_target
from pyexport.targets.design import Design, read_rtl
from pyexport.tools.cache import cache_key

RANDOM_SAMPLES = 25


def verify(
    bundle: Bundle | PathLike,
    data: Data | None = None,
    *,
    labels: PathLike | Raw | None = None,
    label_column: str | int | None = None,
    samples: int | None = None,
    target: str = "icarus",
    core: CoreConfig | str | None = None,
    rtl: PathLike | None = None,
    preload: PathLike | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    shard: tuple[int, int] | None = None,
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

    With an ``executor`` the simulators run on its workers, which need pyexport and a simulator but no
    shared files; ``jobs`` then says how many workers to keep busy.

    A failure is a result whose ``passed`` is false. Bad input raises ``InputError``, and a missing or
    failed tool ``ToolError``.
    """
    began = time.monotonic()
    _check_options(samples, jobs, seed, directed, max_accuracy_drop, timeout)
    bundle = as_bundle(bundle)
    dataset = None if data is None else load_data(data, labels, label_column).for_model(bundle.network.sizes)
    truth = interpret(dataset.labels if dataset else None, bundle.layers[-1].outputs, bundle.class_names)
    if max_accuracy_drop is not None and truth.classes is None:
        raise InputError("--max-accuracy-drop needs data with class labels. Give --data and --labels.")
    notices = [truth.notice] if truth.notice else []
    if dataset and samples and samples > dataset.count:
        notices.append(f"{samples:,} samples were asked for, and the data has only {dataset.count:,}.")
    count = min(samples or dataset.count, dataset.count) if dataset else samples or RANDOM_SAMPLES

    chosen = find_target(target)
    config = resolve_core(core, bundle.layers)
    if preload is not None and inject_weight_fault:
        raise InputError("--inject-weight-fault changes the loaded image, and --preload loads none. Give one.")
    image = pack(bundle.layers, config, WeightFault(*inject_weight_fault) if inject_weight_fault else None)
    design = Design(config, read_rtl(rtl), {} if preload is None else read_preload_files(image, preload))
    job = Job(bundle, image, design, target, seed, timeout)
    plan = Plan(bundle, dataset, truth, count, directed, seed, chosen.batch, _own_shard(shard, count))

    # BLAS gains nothing from threads on batches this small, and its idle ones spin on the simulators' cores.
    with threadpool_limits(1):
        if replay:
            scope, tally, waveform = run_again(job, plan, Place.parse(replay), waves, executor)
        else:
            tally, waveform = check_all(job, plan, jobs, executor, progress), None
            scope = Scope(len(plan.own_samples), plan.directed_count)
            if shard:
                scope = replace(scope, label="shard {}/{}".format(*shard), shard=plan.shard)
        failed_at = Place.of_failure(tally)
        if failed_at and not replay:
            try:
                waveform = run_again(job, plan, failed_at, waves, executor)[2]
            except PyexportError as error:
                notices.append(f"No waveform was recorded: {error}")

    run = Run(
        pyexport=metadata.version("pyexport-hil"),
        model=bundle.provenance.model,
        network=str(bundle.network),
        formats=bundle.formats,
        sizes=bundle.network.sizes,
        bundle_checksum=bundle_checksum(bundle),
        import_verdict=bundle.import_verdict,
        data=str(dataset) if dataset else None,
        data_checksum=dataset.checksum(count) if dataset and shard else None,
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
        seconds=time.monotonic() - began,
        lifted_neurons=sum(vectors.lifted for vectors in plan.vectors),
        notices=(*bundle.provenance.notices, *notices),
        replay=failed_at.command(seed, command) if failed_at else None,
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


def _own_shard(shard: tuple[int, int] | None, samples: int) -> tuple[int, int]:
    """N/N is another name for 0/N, so that job arrays may count from either 0 or 1."""
    index, count = shard or (0, 1)
    if not (count >= 1 and 0 <= index <= count):
        raise InputError(f"--shard {index}/{count} is not one of N shards. K runs from 0 to N-1, or from 1 to N.")
    if count > samples:
        raise InputError(f"{samples:,} samples can't be cut into {count:,} shards. Use fewer.")
    return index % count, count
