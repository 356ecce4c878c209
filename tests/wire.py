"""A client that sends PostgreSQL's messages one by one, and gives the replies in a form that is easy to compare."""

import socket
import struct

TIMEOUT_SECONDS = 120
VERSION = 3 << 16
CANCEL_REQUEST, SSL_REQUEST, GSSENC_REQUEST = 80877102, 80877103, 80877104


def raw(value):
    return value if isinstance(value, bytes) else str(value).encode()


def string(text):
    return raw(text) + b"\0"


def message(letter, body=b""):
    return raw(letter) + struct.pack("!I", len(body) + 4) + body


def counted(code, numbers):
    return struct.pack(f"!H{len(numbers)}{code}", len(numbers), *numbers)


def field(value):
    return struct.pack("!i", -1) if value is None else struct.pack("!i", len(raw(value))) + raw(value)


def startup(version=VERSION, **parameters):
    pairs = b"".join(string(name) + string(value) for name, value in parameters.items())
    return message("", struct.pack("!I", version) + pairs + b"\0")


def request(*numbers):
    return message("", struct.pack(f"!{len(numbers)}I", *numbers))


def query(sql):
    return message("Q", string(sql))


def parse(sql, name="", oids=()):
    return message("P", string(name) + string(sql) + counted("I", oids))


def bind(*values, statement="", portal="", formats=(), results=()):
    fields = struct.pack("!H", len(values)) + b"".join(map(field, values))
    return message("B", string(portal) + string(statement) + counted("h", formats) + fields + counted("h", results))


def describe(kind, name=""):
    return message("D", raw(kind) + string(name))


def close(kind, name=""):
    return message("C", raw(kind) + string(name))


def execute(portal="", rows=0):
    return message("E", string(portal) + struct.pack("!i", rows))


def run(sql, *values, oids=(), **binding):
    return parse(sql, oids=oids) + bind(*values, **binding) + execute()


def data(content):
    return message("d", raw(content))


SYNC, FLUSH, COPY_DONE, TERMINATE = map(message, "SHcX")


def read_fields(body):
    at, values = 2, []
    while at < len(body):
        (length,) = struct.unpack_from("!i", body, at)
        values.append(None if length < 0 else body[at + 4 : at + 4 + length])
        at += 4 + max(length, 0)
    assert (at, len(values)) == (len(body), struct.unpack_from("!H", body)[0])
    return values


def read_columns(body):
    rest, columns = body[2:], []
    while rest:
        name, _, rest = rest.partition(b"\0")
        columns.append((name.decode(), *struct.unpack_from("!Ihih", rest, 6)))
        rest = rest[18:]
    return columns


class Client:
    """A reply is a tuple that starts with its letter. An error or a notice has only its SQLSTATE; `error` has all the
    fields of the last error."""

    def __init__(self, server, log_in=True, **parameters):
        self.port = server.port
        self.socket = socket.create_connection(("127.0.0.1", self.port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.error = self.key = None
        if log_in:
            self.greeting = self.ask(startup(**{"user": "bench", "database": "postgres"} | parameters))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()

    def send(self, content):
        self.socket.sendall(content)

    def read(self):
        """None once the server has closed."""
        if not (head := self.stream.read(5)):
            return None
        letter, body = chr(head[0]), self.stream.read(struct.unpack("!I", head[1:])[0] - 4)
        match letter:
            case "E" | "N":
                fields = {part[0]: part[1:] for part in body.decode().split("\0") if part}
                self.error = fields if letter == "E" else self.error
                return letter, fields["C"]
            case "C" | "S":
                return letter, *body.decode().split("\0")[:-1]
            case "Z":
                return letter, body.decode()
            case "D":
                return letter, *read_fields(body)
            case "T":
                return letter, *read_columns(body)
            case "t":
                return letter, *struct.unpack_from(f"!{len(body) // 4}I", body, 2)
            case "K":
                self.key = struct.unpack("!II", body)
                return (letter,)
        return (letter, body) if body else (letter,)

    def read_until(self, letters=""):
        """Stops after one of those, or ReadyForQuery."""
        replies = []
        while reply := self.read():
            replies.append(reply)
            if reply[0] in letters + "Z":
                break
        return replies

    def ask(self, content, until=""):
        self.send(content)
        return self.read_until(until)

    def sql(self, text):
        """The rows, as text, of statements that must succeed."""
        replies = self.ask(query(text))
        assert "E" not in letters(replies), self.error
        return [tuple(None if value is None else value.decode() for value in row) for row in rows(replies)]

    def refusal(self, text):
        assert "E" in letters(self.ask(query(text)))
        return self.error["C"], self.error["M"]

    def cancel(self, key=None):
        """Returns once the server has dealt with it."""
        with Client(self, log_in=False) as other:
            assert other.ask(request(CANCEL_REQUEST, *(key or self.key))) == []


def letters(replies):
    return "".join(reply[0] for reply in replies)


def rows(replies):
    return [reply[1:] for reply in replies if reply[0] == "D"]
