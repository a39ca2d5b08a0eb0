"""Takes batches through one running core, and scores them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from pyexport import reference
from pyexport.arrays import Ints
from pyexport.bundle import Bundle
from pyexport.checks.plan import Batch, DataBatch, DirectedBatch, generator
from pyexport.checks.probes import Evidence
from pyexport.checks.quality import Quality, evaluate, measure
from pyexport.checks.scoreboard import Part, score
from pyexport.checks.tally import Fault, Tally
from pyexport.core.driver import Driver, Mode
from pyexport.core.image import Image
from pyexport.core.link import CoreFault
from pyexport.diagnosis import diagnose
from pyexport.reference import LayerValues
from pyexport.targets import find_target
from pyexport.targets.design import Design
from pyexport.targets.simulation import Launch, Simulation


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs besides its batches. It refers to no file."""

    bundle: Bundle
    image: Image
    design: Design
    target: str
    seed: int
    timeout: float
    record: tuple[Part, int] | None = None  # the sample to dump a waveform of

    def prepare(self) -> Launch:
        return find_target(self.target).prepare(self.design, self.seed, self.record is not None)


@dataclass(frozen=True, eq=False)
class _Run:
    part: Part
    start: int
    inputs: Ints
    expected: Sequence[LayerValues]
    mode: Mode

    def __getitem__(self, samples: slice) -> "_Run":
        return replace(
            self,
            start=self.start + (samples.start or 0),
            inputs=self.inputs[samples],
            expected=[values[samples] for values in self.expected],
        )


def stimulus(bundle: Bundle, batch: DataBatch) -> tuple[Ints, list[LayerValues], Quality]:
    """A batch's integer inputs, what the reference makes of them, and how well that follows the float network."""
    if batch.truth is None:
        return batch.samples, reference.run_layers(bundle.layers, batch.samples), Quality()
    evaluation = evaluate(bundle, batch.samples)
    return evaluation.inputs, evaluation.fixed, measure(bundle, evaluation, batch.truth)


def _data_runs(bundle: Bundle, batch: DataBatch) -> tuple[list[_Run], Quality]:
    inputs, expected, quality = stimulus(bundle, batch)
    traced = _Run(Part.TRACED, batch.start, inputs, expected, Mode())
    runs = [
        replace(traced[: batch.dense], mode=Mode(skip_zeros=False)),
        traced[batch.dense :],
        replace(traced[: batch.untraced], part=Part.UNTRACED, mode=Mode(trace=False)),
    ]
    return [run for run in runs if len(run.inputs)], quality


def _directed_run(bundle: Bundle, batch: DirectedBatch) -> _Run:
    expected = reference.run_layers([bundle.layers[batch.layer]], batch.samples)
    return _Run(Part.DIRECTED, batch.start, batch.samples, expected, Mode(only_layer=batch.layer))


class Worker:
    """One simulator, which loads the model once and then takes any number of batches."""

    def __init__(self, job: Job, launch: Launch) -> None:
        self._job, self._tool = job, launch.tool
        self.simulation = Simulation(launch, job.design.preload, job.timeout)
        self._driver = Driver(self.simulation, job.design.core)
        self._loaded = False
        self._evidence: list[Evidence] = []  # kept only in a replay
        self._fault: Fault | None = None

    def check(self, batch: Batch) -> Tally:
        """After a fault the core's state is unknown, so every later batch reports that fault."""
        bundle = self._job.bundle
        if isinstance(batch, DataBatch):
            runs, quality = _data_runs(bundle, batch)
        else:
            runs, quality = [_directed_run(bundle, batch)], Quality()
        tally = Tally(tools=(self._tool,), quality=quality)
        self._load()
        for run in runs:
            if not self._fault:
                try:
                    tally += self._check(run)
                except CoreFault as fault:
                    self._fault = Fault(run.part, run.start + fault.sample, str(fault))
        first = tally.first_mismatch
        if self._evidence and first and first.part is Part.TRACED and first.quantity not in ("output", "class"):
            tally = replace(tally, diagnosis=diagnose(bundle, [Evidence.joined(self._evidence)]))
        return replace(tally, fault=self._fault)

    def _load(self) -> None:
        if not self._loaded:
            self._loaded = True
            try:
                self._driver.identify()
                self._driver.load(self._job.bundle.layers, self._job.image, bool(self._job.design.preload))
            except CoreFault as fault:
                self._fault = Fault(None, 0, str(fault))

    def _check(self, run: _Run) -> Tally:
        job, samples, mode = self._job, len(run.inputs), run.mode
        if mode.trace:
            mode = replace(mode, pacing_seed=int(generator(job.seed, Part.TRACED, run.start).integers(1 << 31)))
        if job.record and job.record[0] is run.part and 0 <= job.record[1] - run.start < samples:
            mode = replace(mode, record_sample=job.record[1] - run.start)
        observed = self._driver.run(run.inputs, mode)
        scored = score(run.expected, observed, run.part, run.start, mode.only_layer or 0)
        tally = Tally(port_values=scored.port_values, mismatches=scored.mismatches, first_mismatch=scored.first)
        if job.record and run.part is Part.TRACED:
            self._evidence.append(Evidence.of_trace(run.inputs, observed))
        match run.part:
            case Part.TRACED:
                dense = 0 if mode.skip_zeros else samples
                return replace(tally, samples=samples, dense_samples=dense, values=scored.traced_values)
            case Part.UNTRACED:
                return replace(tally, untraced_samples=samples, untraced_cycles=observed.sustained_cycles)
            case Part.DIRECTED:
                return replace(tally, directed_vectors=samples, directed_values=scored.traced_values)


def check_batches(job: Job, batches: Sequence[Batch]) -> tuple[Tally, bytes]:
    """One self-contained task, for any machine: the batches' tally, and a waveform if the job asks for one."""
    worker = Worker(job, job.prepare())
    with closing(worker.simulation):
        return sum(map(worker.check, batches), Tally()), worker.simulation.waveform()
