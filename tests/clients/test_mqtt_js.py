"""mqtt.js, with its defaults."""

import pytest

from client_set import HERE, NAME, run

pytestmark = pytest.mark.skipif(NAME == "debian", reason="`make interop` runs it")


@pytest.mark.parametrize("version", ["4", "5"])
@pytest.mark.parametrize("scheme", ["mqtt", "ws"])
def test_application(server, scheme, version):
    done = run(server, ["node", HERE / "node/mqtt-app.js", f"{scheme}://127.0.0.1:{server.mqtt_port}", version])
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
