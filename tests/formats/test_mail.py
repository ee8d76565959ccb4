"""A message gives all that a mail program shows of it."""

import mailbox
from email.message import EmailMessage

import pytest

from documents import sentences
from imrag.data.documents import parse
from imrag.errors import DataError


def message(subject, text):
    made = EmailMessage()
    made["Subject"], made["From"] = subject, "Inès <ines@example.org>"
    made.set_content(text, charset="latin-1", cte="quoted-printable")
    return made


SENDER = "From: Inès <ines@example.org>"


def test_mail_gives_its_fields_and_each_part_once(tmp_path, capsys):
    mail = message("Liège", "See the other form.")
    mail.add_alternative("<h1>Notice</h1><p>The café is <b>shut</b>.</p>", subtype="html")
    mail.add_attachment(b"\0", maintype="image", subtype="png", filename="door.png")
    mail.add_attachment("It opens in May.", disposition="inline")
    mail.add_attachment(message("Keys", "Bo has them."))
    found = sentences(tmp_path / "a.eml", mail.as_bytes())
    assert found == [
        SENDER,
        "Notice",
        "The café is shut.",
        "It opens in May.",
        f"{SENDER}; Subject: Keys",
        "Bo has them.",
    ]
    assert "door.png" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            b"To: =?iso-8859-1?q?=8Aimon?=\n <s@x>\nContent-Type: text/plain; charset=latin1\n\n\x809",
            ["To: Šimon <s@x>", "€9"],
        ),
        ("To: Zoë\nContent-Type: text/plain; charset=us-ascii\n\nŁódź".encode(), ["To: Zoë", "Łódź"]),
        (
            b"To: .a: b@x;\nContent-Type: text/plain; format=flowed; delsp=yes\n\nUn \nbroken",
            ["To: .a: b@x;", "Unbroken"],
        ),
    ],
    ids=range(3),
)
def test_a_message_is_decoded_as_mail_programs_do(content, expected, tmp_path):
    assert sentences(tmp_path / "a.eml", content) == expected


def test_a_message_in_an_undeclared_code_page_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"a\.eml.*not UTF-8.*encoding="):
        sentences(tmp_path / "a.eml", "To: a\n\nПричал".encode("cp1251"))


def test_a_bad_message_costs_a_mailbox_nothing_else(tmp_path, capsys):
    box = mailbox.mbox(tmp_path / "a.mbox")
    deep = "To: a\n" + "Content-Type: message/rfc822\n\n" * 2000
    key = "To: a\n\n-----BEGIN PRIVATE KEY-----\n" + "A" * 64
    for one in (message("Liège", "It is shut."), b"To: a\n\n\xff", deep, key, message("Hull", "It is open.")):
        box.add(one)
    box.close()
    found = [(chunk.section, *chunk.sentences) for chunk in parse(tmp_path / "a.mbox", 600).chunks]
    assert found == [("Liège", SENDER, "It is shut."), ("Hull", SENDER, "It is open.")]
    warnings = capsys.readouterr().err
    for fault in ("2, line 1: not UTF-8", "3: nested too deeply", "4: holds a private key"):
        assert f"a.mbox, message {fault}" in warnings
