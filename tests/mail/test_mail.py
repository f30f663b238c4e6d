import base64
import email
import email.policy
import mailbox
import random
from email.message import EmailMessage

import pytest

import cnb
from cnb.mail import message as limits
from cnb.mail import read, to_text

SECRET = base64.b64encode(bytes(range(256)))


def full_mail():
    mail = EmailMessage()
    mail["Received"] = "from relay.example.net by mx.example.org; Mon, 1 Jan 2024 10:00:00 +0000"
    mail["From"], mail["Subject"] = "Zoë <zoe@example.com>", "할인 für dich"
    mail["Date"] = "Mon, 1 Jan 2024 10:00:00 +0000"
    mail.set_content(
        "Grüße aus Köln http://x.org/a?b", charset="iso-8859-1", cte="quoted-printable"
    )
    html = "<style>p{color:red}</style><p>V<b>ia</b><!-- x -->gra&nbsp;&amp;</p><p>more</p>"
    html += '<a href="https://Shop.example.biz/buy?id=1">Привет</a><script>evil()</script>'
    mail.add_alternative(html, subtype="html", cte="base64")
    mail.add_attachment(bytes(range(256)), "application", "pdf", filename="Rechnung é.pdf")
    mail.add_attachment("hidden words", filename="notes.txt")
    return mail


def test_a_mail_gives_what_its_reader_sees():
    assert [" ".join(line.split()) for line in to_text(full_mail().as_bytes()).splitlines()] == [
        "received: from relay.example.net by mx.example.org",
        "from: Zoë <zoe@example.com>",
        "subject: 할인 für dich",
        "content-type: multipart/mixed",
        "Grüße aus Köln x.org",
        "Viagra & more Привет",
        "shop.example.biz",
        "attachment: application/pdf Rechnung é.pdf",
        "attachment: text/plain notes.txt",
    ]


@pytest.mark.parametrize("policy", [email.policy.compat32, email.policy.default])
def test_bytes_and_parsed_messages_agree(policy):
    data = full_mail().as_bytes()
    assert to_text(email.message_from_bytes(data, policy=policy)) == to_text(data)
    assert to_text(data.replace(b"\n", b"\r\n")) == to_text(data) == to_text(full_mail())


@pytest.mark.parametrize(
    ("charset", "text"),
    [("koi8-r", "Привет"), ("gb2312", "你好"), ("iso-2022-jp", "こんにちは"), ("utf-16", "ok")],
)
def test_charsets(charset, text):
    data = base64.b64encode(text.encode(charset))
    head = (
        f"Subject: =?{charset}?b?{data.decode()}?=\nContent-Type: text/plain; charset={charset}\n"
    )
    found = to_text(head.encode() + b"Content-Transfer-Encoding: base64\n\n" + data)
    assert found.startswith(f"subject: {text}\n")
    assert found.endswith(f"\n{text}")


def test_raw_utf_8_and_unknown_charsets():
    data = "Subject: café\nContent-Type: text/plain; charset=nonsense\n\nthé".encode()
    assert to_text(data) == "subject: café\ncontent-type: text/plain nonsense\nthé"


@pytest.mark.parametrize("tag", ["[SPAM]", "*****SPAM*****", "{Spam?}", "[Possible Spam 7.1]", ""])
def test_no_other_filters_verdict_is_read(tag):
    verdicts = "X-Spam-Flag: YES\nX-Bogosity: Spam\nX-Any-New-Filter: junk\nStatus: RO\n"
    marked = f"{verdicts}Subject: {tag} Hello\n\nSPAM: score 9\nLunch?".encode()
    assert to_text(marked) == to_text(b"Subject: Hello\n\nLunch?")


def test_a_mail_that_a_filter_has_wrapped():
    report = EmailMessage()
    report["Subject"] = "Report"
    report.set_content("This is probably spam.")
    described = ["Content-Description: original message before SpamAssassin"]
    report.add_attachment(full_mail(), headers=described)
    assert to_text(report.as_bytes()) == to_text(full_mail())


def nested(depth):
    part = "Content-Type: multipart/mixed; boundary={0}\n\n--{0}\n"
    return "".join(map(part.format, range(depth))).encode() + b"\nwords\n" + b"\n" * 50_000


MALFORMED = {
    "nesting": nested(3000),
    "parts": b"Content-Type: multipart/mixed; boundary=b\n\nwords\n" + b"--b\n\nx\n" * 50_000,
    "no boundary": b"Content-Type: multipart/mixed\n\nwords\n" + SECRET,
    "parameters": b'Content-Type: text/plain; a="' + b";" * 10**6 + b"\n\nwords",
    "encoded words": b"Subject: " + b"=?utf-8?b?=?" * 10**5 + b"\n\nwords",
    "open tags": b"Content-Type: text/html\n\nwords<p>" + b"<a " * 20_000,
    "declaration": b"Content-Type: text/html\n\nwords<![x]><a href='http://['>",
    "codec": b"Content-Type: text/plain; charset=punycode\n\nwords-" + b"a b" * 10**5,
    "no headers": b"Note: words",
    "huge": b"Subject: x\n\n" + b"words " * 2**21,
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_mail_gets_a_bounded_answer(name):
    text = to_text(MALFORMED[name])
    assert "words" in text
    assert SECRET[:40].decode() not in text
    assert len(text) < limits.MAX_CHARACTERS + limits.MAX_PARTS


def test_damaged_mails_never_raise():
    rng, data = random.Random(0), full_mail().as_bytes()
    for _ in range(300):
        damaged = bytearray(data[: rng.randrange(100, len(data))])
        for _ in range(8):
            damaged[rng.randrange(len(damaged))] = rng.choice(b"\0\n\xff=?*;\"'%<")
        assert isinstance(to_text(damaged), str)


def test_a_string_is_refused():
    with pytest.raises(TypeError, match="binary mode"):
        to_text("Subject: x")


def test_every_kind_of_mailbox(tmp_path):
    mails = [f"Subject: {n}\n\nbody\nFrom here on {n}\n".encode() for n in range(3)]
    expected = list(map(to_text, mails))
    (tmp_path / "mbox").write_bytes(b"\n".join(b"From a Mon Jan 1\n" + own for own in mails))
    maildir = mailbox.Maildir(tmp_path / "maildir")
    (tmp_path / "folder/inner").mkdir(parents=True)
    for name, mail in zip(["a", "b.eml", "inner/c"], mails, strict=True):
        maildir.add(mail)
        (tmp_path / "folder" / name).write_bytes(mail)
    for stray in ("maildir/tmp/half", "maildir/dovecot.index", "folder/.DS_Store"):
        (tmp_path / stray).write_text("not mail")
    for name in ("mbox", "maildir", "folder"):
        assert sorted(" ".join(own.split()) for own in cnb.mail.read(tmp_path / name)) == [
            " ".join(own.split()) for own in expected
        ]
    assert read(tmp_path / "folder/a") == expected[:1]


def test_text_files_are_taken_as_they_are(tmp_path):
    (tmp_path / "a.txt").write_bytes("Note: déjà <b>vu</b>".encode("cp1252"))
    assert read(tmp_path, encoding="cp1252") == ["Note: déjà <b>vu</b>"]
    with pytest.warns(UserWarning, match="a.txt is neither a mail nor UTF-8"):
        read(tmp_path)
