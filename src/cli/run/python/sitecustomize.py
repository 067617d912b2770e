"""Makes Python trust the proxy's CA. `countersign run` has every Python process load this first.

Some packages, such as Stripe's, trust only a CA bundle of their own. Whenever one is loaded, this adds the proxy's CA.
"""
import os
import sys


def _trust_the_proxy(ssl):
    load = ssl.SSLContext.load_verify_locations

    def load_verify_locations(self, *args, **kwargs):
        load(self, *args, **kwargs)
        if os.environ.get("PROXY_CA_FILE"):
            load(self, os.environ["PROXY_CA_FILE"])

    ssl.SSLContext.load_verify_locations = load_verify_locations


class _WhenSslIsImported:
    """Importing ssl here would slow the start of every program that has no use for it."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name != "ssl":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name)
        if spec is not None:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), _trust_the_proxy(module))
        return spec


def _load_the_one_that_this_hides():
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if "ssl" in sys.modules:
    _trust_the_proxy(sys.modules["ssl"])
else:
    sys.meta_path.insert(0, _WhenSslIsImported)
_load_the_one_that_this_hides()
