"""Export an MLP to fixed point, and verify it bit for bit on a Verilog core. See docs/python.md."""

from pyexport.board import SimulatedBoard
from pyexport.bundle import Bundle, load_bundle, save_bundle
from pyexport.comparison import Scoreboard, compare
from pyexport.core.config import CoreConfig
from pyexport.core.costs import Profile
from pyexport.data import Dataset, load_data
from pyexport.demo import demo_checkpoint
from pyexport.emitting import emit
from pyexport.emitting.preload import write_preload
from pyexport.errors import GateError, InputError, PyexportError, ToolError
from pyexport.exporting import export
from pyexport.inspection import Inspection, inspect
from pyexport.prediction import Prediction, predict
from pyexport.profiling import profile
from pyexport.reports.assertion import assert_passed
from pyexport.reports.html import write_html
from pyexport.reports.json_file import read_json, write_json
from pyexport.reports.junit import write_junit
from pyexport.reports.profile import format_profile, read_profile
from pyexport.reports.tensorboard import write_tensorboard
from pyexport.reports.timeline import write_timeline
from pyexport.scoreboard.merge import merge_results
from pyexport.scoreboard.result import Result
from pyexport.synthesis import Synthesis, synth
from pyexport.tools.install import doctor
from pyexport.tracking import Tracker
from pyexport.training import Training, train
from pyexport.training.snapshots import TrainingScore
from pyexport.verification import verify

__all__ = [
    "Bundle",
    "CoreConfig",
    "Dataset",
    "GateError",
    "InputError",
    "Inspection",
    "Prediction",
    "Profile",
    "PyexportError",
    "Result",
    "Scoreboard",
    "SimulatedBoard",
    "Synthesis",
    "ToolError",
    "Tracker",
    "Training",
    "TrainingScore",
    "assert_passed",
    "compare",
    "demo_checkpoint",
    "doctor",
    "emit",
    "export",
    "format_profile",
    "inspect",
    "load_bundle",
    "load_data",
    "merge_results",
    "predict",
    "profile",
    "read_json",
    "read_profile",
    "save_bundle",
    "synth",
    "train",
    "verify",
    "write_html",
    "write_json",
    "write_junit",
    "write_preload",
    "write_tensorboard",
    "write_timeline",
]
