"""Self-signed certificates for 127.0.0.1, as options of `weir serve`."""

import subprocess

EC_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")


def make_certificate(folder, *options):
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "cert.pem", folder / "key.pem"
    subject = ["-subj", "/CN=weir", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", *subject, "-out", certificate, "-keyout", key, *options]
    subprocess.run(command, check=True, capture_output=True)
    return ["--tls-cert", certificate, "--tls-key", key]
