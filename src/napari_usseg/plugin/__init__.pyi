from .functions.annotation import annotation_of as annotation_of
from .functions.mixture import mixture_layers as mixture_layers
from .functions.outline import segment_layers as segment_layers
from .functions.outline import snake_layers as snake_layers
from .functions.outline import start_layers as start_layers
from .functions.outline import variational_layers as variational_layers
from .functions.shapes import prior_layers as prior_layers
from .functions.training import train_from_layers as train_from_layers
