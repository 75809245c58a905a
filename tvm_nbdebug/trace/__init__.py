"""Text or an exception to errors, frames and layers. Nothing here imports TVM or IPython."""
