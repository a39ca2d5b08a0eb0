# The public API. __init__.py reads this file, and imports each name when it is first used.

from .board import SimulatedBoard
from .bundle import Bundle, load_bundle, save_bundle
from .comparison import Scoreboard, compare
from .core.config import CoreConfig
from .core.costs import Profile
from .data import Dataset, load_data
from .demo import demo_checkpoint
from .emitting import emit
from .emitting.preload import write_preload
from .errors import GateError, InputError, PyexportError, ToolError
from .exporting import export
from .inspection import Inspection, inspect
from .prediction import Prediction, predict
from .profiling import profile
from .reports.assertion import assert_passed
from .reports.html import write_html
from .reports.json_file import read_json, write_json
from .reports.junit import write_junit
from .reports.profile import format_profile, read_profile
from .reports.tensorboard import write_tensorboard
from .reports.timeline import write_timeline
from .scoreboard.merge import merge_results
from .scoreboard.result import Result
from .synthesis import Synthesis, synth
from .tools.install import doctor
from .tracking import Tracker
from .training import Training, train
from .training.snapshots import TrainingScore
from .verification import verify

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
