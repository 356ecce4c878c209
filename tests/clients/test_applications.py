"""A program for each driver, which logs in with SCRAM and checks its own results."""

import pytest

from client_set import APPLICATIONS, run


@pytest.mark.parametrize("driver", APPLICATIONS)
def test_application(server, driver):
    server.stop()
    server.env["WEIR_ADMIN_PASSWORD"] = server.password = "sécret"
    server.user = "admin"
    server.start()
    done = run(server, APPLICATIONS[driver], TZ="America/St_Johns")
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
