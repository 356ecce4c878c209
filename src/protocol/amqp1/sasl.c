/* sasl.c: part 5.3 of the standard. Proton's own layer cannot wait for a password to be checked on another thread. */
#include "protocol/amqp1/sasl.h"

#include "protocol/amqp1/frame.h"

enum { OUTCOME_OK, OUTCOME_WRONG_LOGIN, OUTCOME_TRY_LATER = 4 };

const char amqp1_protocol_name[] = "AMQP 1.0";

static void send_frame(Peer *peer, uint64_t descriptor, DatumType type, Str content) {
    size_t start = peer->out.len;
    buf_fill(&peer->out, 0, FRAME_HEADER_BYTES);
    Compound fields = compound_begin(&peer->out, descriptor, DATUM_LIST);
    if (type == DATUM_UBYTE)
        datum_put_number(next_in(&fields), type, (uint8_t)content.data[0]);
    else
        datum_put_bytes(next_in(&fields), type, content);
    compound_end(&fields);
    wire_frame_header(peer->out.data + start, FRAME_OF_SASL, 0, peer->out.len - start - FRAME_HEADER_BYTES);
}

static SaslPhase conclude(Peer *peer, char outcome) {
    send_frame(peer, IS_SASL_OUTCOME, DATUM_UBYTE, (Str){&outcome, 1});
    return outcome == OUTCOME_OK ? SASL_DONE : SASL_REFUSED;
}

static SaslPhase refuse(Peer *peer, Error *why, char outcome) {
    error_prefix(why, "closed, since ");
    peer->report(peer, why->message);
    return conclude(peer, outcome);
}

static bool admits_anybody(const Peer *peer) { return peer->login_kind(peer, STR("anonymous")) != LOGIN_USER; }

/* A client that must log in and has skipped SASL is told so by its header (part 2.2). */
static SaslPhase greet(Messenger *messenger, Str header) {
    Peer *peer = messenger_peer(messenger);
    Error err;
    if (str_equal(header, AMQP_HEADER) && admits_anybody(peer) && !peer->is_one_too_many &&
        messenger_log_in(messenger, amqp1_protocol_name, STR(""), STR(""), &err) == PASSWORD_RIGHT)
        return SASL_DONE;
    buf_put(&peer->out, SASL_HEADER);
    if (!str_equal(header, SASL_HEADER)) {
        peer->report(peer, peer->is_one_too_many ? "closed, since there are too many clients already"
                                                 : "closed, since it did not log in with SASL");
        return SASL_REFUSED;
    }
    /* Arrays of symbols: their count, their constructor, and each with its size. */
    send_frame(peer, IS_SASL_MECHANISMS, DATUM_ARRAY,
               admits_anybody(peer) ? STR("\2\243\5PLAIN\11ANONYMOUS") : STR("\1\243\5PLAIN"));
    return SASL_AWAITS_INIT;
}

/* It gives the same phase while the password is being checked. */
static SaslPhase take_frame(Messenger *messenger, SaslPhase phase, const WireFrame *frame) {
    Peer *peer = messenger_peer(messenger);
    bool is_first = phase == SASL_AWAITS_INIT;
    Error err;
    if (frame->performative.descriptor != (is_first ? IS_SASL_INIT : IS_SASL_RESPONSE)) {
        error_set(&err, ERR_DATA, "its SASL frames are out of order");
        return refuse(peer, &err, OUTCOME_WRONG_LOGIN);
    }
    if (peer->is_one_too_many) {
        error_set(&err, ERR_LIMIT, "there are too many clients already");
        return refuse(peer, &err, OUTCOME_TRY_LATER);
    }
    Str mechanism = is_first ? frame->fields[0].bytes : STR("PLAIN"), token = frame->fields[is_first].bytes;
    Str user = STR(""), password = STR("");
    bool is_plain = str_equal(mechanism, STR("PLAIN"));
    if (is_plain && is_first && !token.len) {
        send_frame(peer, IS_SASL_CHALLENGE, DATUM_BINARY, STR(""));
        return SASL_AWAITS_RESPONSE;
    }
    if (!is_plain && !(str_equal(mechanism, STR("ANONYMOUS")) && admits_anybody(peer))) {
        error_set(&err, ERR_UNSUPPORTED, "the SASL mechanism \"%s\" is not offered", excerpt(mechanism).text);
        return refuse(peer, &err, OUTCOME_WRONG_LOGIN);
    }
    if (is_plain && !sasl_plain_read(token, &user, &password, &err)) return refuse(peer, &err, OUTCOME_WRONG_LOGIN);
    PasswordVerdict verdict = messenger_log_in(messenger, amqp1_protocol_name, user, password, &err);
    if (verdict == PASSWORD_PENDING) return phase;
    return conclude(peer, verdict == PASSWORD_RIGHT ? OUTCOME_OK : OUTCOME_WRONG_LOGIN);
}

size_t amqp1_log_in(Messenger *messenger, SaslPhase *phase, Str input) {
    Peer *peer = messenger_peer(messenger);
    size_t used = 0;
    if (*phase == SASL_AT_START && input.len >= SASL_HEADER.len) {
        *phase = greet(messenger, str_slice(input, 0, SASL_HEADER.len));
        used = *phase == SASL_DONE ? 0 : SASL_HEADER.len;
    }
    while (*phase == SASL_AWAITS_INIT || *phase == SASL_AWAITS_RESPONSE) {
        WireFrame frame;
        Error err;
        SaslPhase before = *phase;
        if (!wire_frame_read(str_from(input, used), FRAME_OF_SASL, peer->message_bytes, &frame, &err))
            *phase = refuse(peer, &err, OUTCOME_WRONG_LOGIN);
        else if (frame.size)
            *phase = take_frame(messenger, before, &frame);
        if (*phase == before) break;
        used += frame.size;
    }
    if (*phase == SASL_REFUSED) peer->close(peer);
    return used;
}
