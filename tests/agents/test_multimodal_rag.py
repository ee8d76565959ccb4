"""Pictures in `imrag index` and `imrag ask`, with a tiny SigLIP that has learned three colours."""

import base64
import io
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers as hf
from fpdf import FPDF
from PIL import Image

import imrag
from benchmarks import pictures as benchmark
from helpers import answering, flip, lines, monologue, tiny_assistant
from imrag.agents.multimodal_rag import MultimodalRAG
from imrag.assistant.asking import Assistant
from imrag.errors import ServerError
from imrag.experiments.cli import main
from imrag.formats.pictures import from_picture
from imrag.index.corpus import from_index
from imrag.index.folder import Index
from imrag.models.chat import Reply
from imrag.models.prompts import Request
from imrag.models.vision import LocalVision, PictureEncoder

COLOURS = {"red": (255, 0, 0), "green": (0, 128, 0), "blue": (0, 0, 255)}
SIZE = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TEMPLATE = "{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}<assistant>"
ABOUT_TEXT = "Who keeps the keys?"


def question(colour):
    return f"What is {colour}?"


def png(colour, size=(64, 64)):
    Image.new("RGB", size, colour).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def inline(content):
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def colour_of(jpeg):
    pixel = Image.open(io.BytesIO(jpeg)).getpixel((9, 9))
    return next((name for name, rgb in COLOURS.items() if pixel == pytest.approx(rgb, abs=9)), pixel)


def is_content(path):
    return path.is_file() and path.name != "stamps.json"


def held(folder):
    return [(str(p.origin), p.text, colour_of(path.read_bytes())) for p, path in Index(Path(folder)).pictures.items()]


@pytest.fixture(scope="module")
def encoder(tiny, tmp_path_factory):
    torch.manual_seed(0)
    folder, tokenizer = tmp_path_factory.mktemp("siglip"), hf.AutoTokenizer.from_pretrained(tiny["t5"])
    text = SIZE | {"vocab_size": len(tokenizer), "max_position_embeddings": 16, "bos_token_id": 1, "eos_token_id": 1}
    model = hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=SIZE | {"image_size": 16, "patch_size": 8}))
    processor = hf.SiglipProcessor(hf.SiglipImageProcessorPil(size={"height": 16, "width": 16}), tokenizer)
    texts = [text.lower() for text in (*map(question, COLOURS), ABOUT_TEXT)]
    ids = tokenizer(texts, padding="max_length", truncation=True, max_length=16, return_tensors="pt")["input_ids"]
    pixels = processor(images=[Image.new("RGB", (64, 64), name) for name in COLOURS], return_tensors="pt")
    model.logit_scale.data.fill_(3.5), model.logit_bias.data.fill_(-15)
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(500):
        errors = model(input_ids=ids, **pixels).logits_per_text - (20 * torch.eye(4, 3) - 15)
        if errors.abs().max() < 3:
            break
        errors.square().mean().backward()
        optimiser.step(), optimiser.zero_grad()
    assert errors.abs().max() < 3
    model.save_pretrained(folder), processor.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def reader(tiny, tmp_path_factory):
    torch.manual_seed(0)
    folder, tokenizer = tmp_path_factory.mktemp("smolvlm"), hf.AutoTokenizer.from_pretrained(tiny["llama"])
    images = hf.Idefics3ImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = hf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=TEMPLATE)
    config = hf.Idefics3Config(
        text_config=SIZE | {"model_type": "llama", "vocab_size": len(tokenizer), "pad_token_id": 0},
        vision_config=SIZE | {"image_size": 32, "patch_size": 8},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )
    model = hf.Idefics3ForConditionalGeneration(config)
    for weight in model.parameters():
        weight.data.normal_(std=0.5)
    model.save_pretrained(folder), processor.save_pretrained(folder)
    return folder


def write_notes(folder):
    (folder / "web").mkdir(parents=True)
    (folder / "keys.txt").write_text("The porter is old. Zogen keeps the keys.")
    (folder / "a_1.png").write_bytes(png("red"))
    figure = f'<figure><img src="{inline(png("green"))}" alt="A lawn"><figcaption>In <b>May</b></figcaption></figure>'
    (folder / "web/page.html").write_text(figure)
    report = FPDF()
    report.set_font("helvetica")
    report.add_page(), report.text(20, 20, "Sales rose."), report.add_page()
    report.image(io.BytesIO(png("blue")), 20, 20, 50), report.text(20, 76, "Figure 1. The lake")
    report.output(folder / "report.pdf")
    return folder


@pytest.fixture(scope="module")
def index(encoder, tmp_path_factory):
    """Its documents are gone, so it must stand alone."""
    folder = tmp_path_factory.mktemp("pictures")
    assert main(["index", str(write_notes(folder / "notes")), f"out={folder / 'index'}", f"pictures={encoder}"]) == 0
    shutil.rmtree(folder / "notes")
    return folder / "index"


@pytest.fixture(scope="module")
def served(tiny, index):
    """Yields an assistant whose server names the colours that it is shown, and that server's requests."""
    requests = []

    def reply(_, body, __):
        if body is None:
            return 404, {}
        *images, text = body["messages"][0]["content"]
        requests.append(text["text"])
        seen = [colour_of(base64.b64decode(image["image_url"]["url"].partition(",")[2])) for image in images]
        answer = "Zogen" if "keys?" in text["text"] else " ".join(seen)
        status = 500 if "Fail" in text["text"] else 200
        return status, {"choices": [{"message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}]}

    with answering(reply) as url:
        server = [f"vision.answerer.{key}" for key in (f"url={url}/v1", "model=any", "retries=0")]
        models = [key for key in tiny_assistant(tiny) if not key.startswith("agent.")]
        overrides = [*models, "vision=openai", *server, f"cache={index.parent / 'cache'}"]
        yield imrag.load(index=index, overrides=[*overrides, "check.decline_below=1", "agent=rag"]), requests


def test_pictures_keep_their_file_page_and_caption(index):
    assert held(index) == [
        ("a_1.png", "Picture: a 1", "red"),
        ("report.pdf, page 2", "Picture: Figure 1. The lake", "blue"),
        ("web/page.html", "Picture: A lawn In May", "green"),
    ]


def test_a_picture_is_found_by_what_it_shows_then_read_and_cited(served):
    assistant, requests = served
    for colour, source in {"red": "a_1.png", "blue": "report.pdf, page 2", "green": "web/page.html"}.items():
        rounds = []
        answer = assistant.ask(question(colour), on_round=rounds.append)
        assert (answer.reply, [c.source for c in answer.citations], answer.support) == (colour, [source], None)
        assert answer.to_dict()["from_picture"]
        assert str(rounds[-1].kept[0].origin) == source
    assert "A lawn" in requests[-1]
    assert not assistant.ask(question("red"), within="web").found


def test_a_caption_finds_its_picture_and_the_text_is_read_and_cited_too(served):
    assistant, requests = served
    answer = assistant.ask("Figure 1, the lake: who keeps the keys?", within=["report.pdf", "keys.txt"])
    assert [(c.source, c.sentence) for c in answer.citations] == [
        ("keys.txt", "Zogen keeps the keys."),
        ("report.pdf, page 2", "Picture: Figure 1. The lake"),
    ]
    assert "The porter is old." in requests[-1]


def test_no_picture_is_read_where_none_bears_on_the_question_and_a_failure_is_no_answer(served):
    assistant, requests = served
    before = len(requests)
    assert assistant.ask(ABOUT_TEXT).support is not None
    assert len(requests) == before
    with pytest.raises(ServerError, match="answers 500"):
        assistant.ask("Fail at the lake")


def test_a_supported_answer_stands_unless_it_rests_on_a_caption_and_ranks_are_fused(index, models, reader):
    opened = Index(index)
    (red, blue, green), text = opened.pictures, opened.passages[0]
    answerer = LocalVision(models=models, model=str(reader), max_new_tokens=1)
    look = MultimodalRAG(corpus=from_index("index", opened), models=models, answerer=answerer, keep=2, floor=-99)
    assert look(monologue([text], question=question("red")), settled=True) is None
    assert look(monologue([text], question=question("red")), settled=False).evidence[0] == red
    for captioned in (blue, green):
        assert look(monologue([captioned], question=question("red")), settled=True).evidence == [captioned, red]


def test_a_reply_that_the_picture_does_not_tell_is_not_found(index, models):
    class Saying:
        def reply(self, *_):
            return Reply(text=self.text, read=1, written=1, trimmed=False, cut=False)

    class Guessing:
        def run(self, questions):
            return [replace(monologue(question=one.text), answer="a guess") for one in questions]

    look = MultimodalRAG(corpus=from_index("index", Index(index)), models=models, answerer=Saying())
    declining = [
        "I cannot tell from this picture.",
        "I’m not sure.",
        "The image does not show any orders.",
        "There is no price in this chart.",
        "It can't be determined.",
        "Unknown.",
    ]
    for look.answerer.text in [*declining, "No.", "No parking", "Unknown Pleasures", "Do not enter"]:
        answer = Assistant(Guessing(), None, pictures=look).ask(question("red"))
        assert answer.found == (look.answerer.text not in declining)
        assert answer.reply.startswith("Not found") != answer.found


def test_the_local_model_sees_the_picture_and_takes_a_control_token_for_text(models, reader):
    model = LocalVision(models=models, model=str(reader), max_new_tokens=6)
    red, blue = (model.reply(Request(lambda _: "Is <image> a tag?"), [png(colour)]) for colour in ("red", "blue"))
    assert red.text != blue.text
    assert (red.read, red.written) == (blue.read, 6)


def test_the_command_reads_pictures_unless_told_not_to(tiny, index, reader, succeeds, fails, tmp_path, monkeypatch):
    arguments = ["ask", question("blue"), f"index={index}", *tiny_assistant(tiny)[:6], "check=none"]
    printed = succeeds(*arguments, "vision=smolvlm", f"vision.answerer.model={reader}").out
    assert "[1] report.pdf, page 2\n    Picture: Figure 1. The lake" in printed
    assert "read from a picture, and is not checked" in printed
    assert "report.pdf" not in succeeds(*arguments, "vision=none").out
    assert "vision.keep=0" in fails(*arguments, "vision=smolvlm", "vision.keep=0")
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert "imrag[pictures]" in fails(*arguments)
    assert "imrag[pictures]" in fails("index", write_notes(tmp_path / "notes"), "out=index", "pictures=true")


def test_an_update_adds_drops_and_mends_pictures_and_embeds_only_new_ones(encoder, succeeds, fails, monkeypatch):
    notes, embedded, embed = write_notes(Path("notes")), [], PictureEncoder.pictures
    assert "a_1.png: a picture, which is read only with pictures=true" in succeeds("index", notes, "out=index").err
    plain = {path: path.read_bytes() for path in Path("index").rglob("*") if is_content(path)}
    assert "pictures=true" in fails("ask", "Who?", "index=index", "vision=smolvlm")
    assert "from the documents" in fails("index", "index", "pictures=true")
    assert "3 of them for pictures" in succeeds("index", notes, "out=index", f"pictures={encoder}").out
    monkeypatch.setattr(PictureEncoder, "pictures", lambda self, jpegs: embedded.extend(jpegs) or embed(self, jpegs))
    (notes / "a_1.png").write_bytes(png("white"))
    (notes / "web/page.html").rename("page.html")
    flip(list(Index(Path("index")).pictures.values())[1])
    assert "1 changed, 2 unchanged, 1 removed" in succeeds("index", notes, "out=index").out
    assert [colour for *_, colour in held("index")] == [(255, 255, 255), "blue"]
    assert list(map(colour_of, embedded)) == [(255, 255, 255)]
    assert set(Path("index/pictures").iterdir()) == set(Index(Path("index")).pictures.values())
    Path("page.html").rename(notes / "web/page.html")
    succeeds("index", notes, "out=index", "pictures=false")
    assert {path: path.read_bytes() for path in Path("index").rglob("*") if is_content(path)} == plain


def test_a_broken_picture_loses_nothing_else_and_none_comes_from_outside(encoder, succeeds, tmp_path):
    (notes := tmp_path / "notes/img").mkdir(parents=True)
    (tmp_path / "outside.png").write_bytes(png("green"))
    (notes / "link.png").symlink_to(tmp_path / "outside.png")
    for name, content in {
        "cut": png("red")[:-40],
        "text": b"no",
        "icon": png("red", (9, 9)),
        "a b": png("red"),
    }.items():
        (notes / f"{name}.png").write_bytes(content)
    (notes / "notes.md").write_text("![A barn](../img/a%20b.png?v=2)")
    scan = FPDF()
    scan.add_page(), scan.image(io.BytesIO(from_picture(notes / "a b.png")[0].jpeg))
    (notes / "scan.pdf").write_bytes(bytes(scan.output()).replace(b"\xff\xd8\xff", b"bad").replace(b"\xff\xc0", b"no"))
    requests = []
    with answering(lambda path, *_: requests.append(path) or (200, png("green"))) as url:
        addresses = [f"{url}/a.png", "../../outside.png", tmp_path / "outside.png", inline(b"no"), inline(png("blue"))]
        (notes / "page.html").write_text("<p>It stays.</p>" + "".join(f'<img src="{one}">' for one in addresses))
        printed = succeeds("index", notes.parent, "out=index", f"pictures={encoder}").err
    assert held("index") == [("img/a b.png", "Picture: A barn", "red"), ("img/page.html", "Picture: page", "blue")]
    assert Index(Path("index")).passages[0].text == "It stays."
    assert not requests
    for fault in (
        "cut.png: the picture cannot be read",
        "text.png: not a picture",
        "icon.png: a side is under",
        "link.png: a link to a file that is hidden, or outside",
        "page.html, picture 4: not a picture",
        "scan.pdf, page 1: the picture cannot be read",
        "no indexed file holds them: 3",
    ):
        assert fault in printed


def test_a_picture_is_stored_upright_on_white_and_in_eight_bits():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGBA", (3072, 200)).save("clear.png", exif=exif)
    Image.new("I;16", (64, 64), 0x8000).save("deep.png")
    clear, deep = (from_picture(Path(name))[0].jpeg for name in ("clear.png", "deep.png"))
    assert Image.open(io.BytesIO(clear)).size == (100, 1536)
    assert (colour_of(clear), colour_of(deep)) == ((255, 255, 255), (128, 128, 128))


def test_the_benchmark_cites_pictures_only_on_the_side_that_has_them(tiny, encoder, reader, capsys):
    models = ["run=null", *tiny_assistant(tiny)[3:6], "check=none", "vision=smolvlm", f"vision.answerer.model={reader}"]
    settings = ["vision.answerer.max_new_tokens=2", "vision.floor=-99", "vision.keep=2", "agent=rag"]
    benchmark.main([*models, *settings, "--shops=2", f"--encoder={encoder}", "--answers=answers.jsonl"])
    sides = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [side["sign, file cited"] for side in sides] == ["0 of 1", "1 of 1"]
    assert len(lines("answers.jsonl")) == 6
