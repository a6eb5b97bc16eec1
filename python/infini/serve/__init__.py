"""An HTTP server for one model, with OpenAI's API. It needs the extra `serve`."""

try:
    from infini.serve._app import create_app
    from infini.serve._server import bind, run
    from infini.serve._settings import Settings
except ModuleNotFoundError as error:
    raise ImportError(
        f"serving needs {error.name}; it comes with the extra 'serve':"
        " pip install 'infiniops[serve]'"
    ) from error

__all__ = ["Settings", "bind", "create_app", "run"]
