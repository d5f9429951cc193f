from . import experiments as experiments
from . import plots as plots
from .errors import InputError as InputError
from .experiments.baselines import TunedKNN as TunedKNN
from .experiments.benchmark import benchmark as benchmark
from .experiments.comparison import Comparison as Comparison
from .experiments.folds import AccessPointsGone as AccessPointsGone
from .experiments.folds import HeldOut as HeldOut
from .experiments.folds import LaterDates as LaterDates
from .floorplan import FloorPlan as FloorPlan
from .localizer.model import Localizer as Localizer
from .localizer.model import load as load
from .methods.acs import acs as acs
from .methods.cascade import Cascade as Cascade
from .methods.knn import KNNLocalizer as KNNLocalizer
from .methods.ldce import LDCE as LDCE
from .methods.representations import SignalTransformer as SignalTransformer
from .metrics import evaluate as evaluate
from .readers.plans import read_plan as read_plan
from .readers.surveys import read_survey as read_survey
from .running.results import Results as Results
from .sources.datasets import load_dataset as load_dataset
from .sources.datasets import load_floor as load_floor
from .sources.simulator import simulate as simulate
from .survey import Survey as Survey

_imported_at: float
