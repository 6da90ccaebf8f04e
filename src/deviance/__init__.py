"""Applied regression and classification from R formulas, with R's numbers."""

import lazy_loader

__version__ = "0.1.0"
FITTERS = ("lm", "glm", "multinom", "firth", "lasso", "ridge", "elastic_net", "tree", "forest", "network")

# The public names are the imports of __init__.pyi. They load on first use, so that `--help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
