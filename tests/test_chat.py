"""Chat with a tiny seeded Llama: in Python, through both commands, and from C."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

import llama
import satu
from command import BUILD
from oracle import assert_same
from satu.llm import ContextFull, Conversation, Generator, Sampler, export

LIVELY = Sampler(temperature=0.8, top_p=0.95, seed=3)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return llama.write_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="module")
def package(checkpoint):
    export(checkpoint, checkpoint / "q8_0")
    return checkpoint / "q8_0"


@pytest.fixture(params=["satu", "python"])
def command(request):
    def run(*arguments, text="", status=0):
        start = [BUILD / "satu"] if request.param == "satu" else [sys.executable, "-m", "satu.llm"]
        environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
        line = [*start, "chat", *map(str, arguments)]
        done = subprocess.run(line, input=text, capture_output=True, text=True, env=environment)
        assert done.returncode == status, done.stderr
        return done

    return run


def templated(folder, template):
    (llama.write_checkpoint(folder) / "chat_template.jinja").write_text(template)
    return folder


def prompt_of(conversation, text):
    list(conversation.reply(text, limit=1))
    return conversation.generator.tokens


def test_every_kind_of_file_says_the_same(checkpoint, tmp_path):
    export(checkpoint, tmp_path / "package", weights="f32")
    (tmp_path / "alone").mkdir()
    file = llama.write_gguf(checkpoint, tmp_path / "alone/model.gguf")
    paths = [
        checkpoint,
        checkpoint / "model.safetensors",
        checkpoint / "config.json",
        tmp_path / "package",
        file,
        file.parent,
    ]
    conversations = [Conversation(path, system="Be brief.") for path in paths]
    replies = {"".join(c.reply("Héllo", LIVELY, 30)) + "".join(c.reply("More", LIVELY, 30)) for c in conversations}
    assert len(replies) == 1
    assert len(replies.pop()) > 20
    assert {c.generator.stop_tokens for c in conversations} == {frozenset([257])}


def test_a_stop_text_is_never_shown(package):
    whole = "".join(Conversation(package).reply("Hello", LIVELY, 200))
    for start, size in [(0, 1), (20, 1), (30, 4), (len(whole) - 3, 3)]:
        conversation, stop = Conversation(package), whole[start : start + size]
        said = "".join(conversation.reply("Hello", LIVELY, 200, [whole[5:9] + "never", stop]))
        assert said == whole[: whole.index(stop)] == conversation.messages[-1]["content"]
        assert conversation.generator.stop_reason == "end"
    assert "".join(Conversation(package).reply("Hello", LIVELY, 200, whole[-2:] + "never")) == whole
    with pytest.raises(satu.Error, match="must not be empty"):
        Conversation(package).reply("Hello", stop=[""])


def test_variables_and_every_text_of_a_message_reach_the_template_as_text(tmp_path):
    template = "{{ bos_token }}{{ tools | tojson }}{{ messages[0].role }}{{ messages[0].extra[0] }}{{ thinks }}"
    conversation = Conversation(templated(tmp_path, template), variables={"tools": {llama.END: 1}, "thinks": False})
    conversation.messages = [{"role": llama.START, "content": "", "extra": [llama.END]}]
    text = f'{{"{llama.END}": 1}}{llama.START}{llama.END}False'
    assert prompt_of(conversation, None) == [256, *satu.Tokenizer(tmp_path).encode(text, plain=True)]


def test_messages_are_tidied_as_in_transformers(tmp_path):
    conversation = Conversation(templated(tmp_path, "{{ messages[0] | list | sort | join(' ') }}"))
    conversation.messages = [{"role": "assistant", "content": None, "reasoning": "So"}]
    assert prompt_of(conversation, None) == satu.Tokenizer(tmp_path).encode("reasoning reasoning_content role thinking")


def test_a_template_that_fails_changes_nothing(tmp_path):
    conversation = Conversation(templated(tmp_path / "a", "{{ raise_exception('No systems') }}"), system="Kept")
    with pytest.raises(satu.Error, match=r"the chat template fails.*No systems"):
        conversation.reply("Hello")
    assert len(conversation.messages) == 1
    with pytest.raises(satu.Error, match="its chat template"):
        Conversation(templated(tmp_path / "b", "{% if %}"))


def test_any_character_survives_a_save(package, tmp_path):
    first, second = Conversation(package), Conversation(package)
    text = 'a\0b\\u0000\ufdd0"\U0001f600\\'
    assert len(prompt_of(first, text)) == 3 + len(f"user:{text}assistant:".encode())
    first.messages.append({"role": "user", "content": "half \udc80 a pair"})
    first.save(tmp_path / "talk")
    second.restore(tmp_path / "talk")
    assert second.messages == [*first.messages[:2], {"role": "user", "content": "half \ufffd a pair"}]


def test_a_full_context_loses_nothing(package, tmp_path):
    small, large = Conversation(package, context=40), Conversation(package)
    small.generator.stop_tokens = large.generator.stop_tokens = []
    said = "".join(small.reply("One"))
    assert (small.generator.stop_reason, small.messages[-1]["content"]) == ("context", said)
    with pytest.raises(ContextFull):
        small.reply("Two")
    small.save(tmp_path / "talk")
    assert large.restore(tmp_path / "talk")
    assert large.messages == small.messages
    list(large.reply("Two", limit=1))
    large.save(tmp_path / "talk")
    assert not small.restore(tmp_path / "talk")
    assert len(small.messages) == 4


def test_a_conversation_is_restored_without_replay(package, tmp_path):
    first = Conversation(package, system="Be brief.")
    assert "".join(first.reply("Hello", limit=0)) == ""
    assert "".join(first.reply("Anyone?", LIVELY, 12)) == first.messages[-1]["content"]
    first.save(tmp_path / "talk")
    assert (tmp_path / "talk").stat().st_size < 520 * len(first.generator.tokens) + 2000  # A token has 512 bytes.
    second = Conversation(package)
    assert second.restore(tmp_path / "talk")
    assert second.generator.tokens == first.generator.tokens
    np.testing.assert_array_equal(second.generator.feed([7]), first.generator.feed([7]))
    assert list(second.reply("More", LIVELY, 20)) == list(first.reply("More", LIVELY, 20))
    assert second.messages == first.messages


def test_a_released_package_and_conversation_open_whole():
    """Never write these files anew. The logits are NumPy's, for the token 7 after the conversation."""
    folder = Path(__file__).parent / "released/llm-1"
    conversation, want = Conversation(folder / "package"), np.load(folder / "logits.npy")
    assert conversation.restore(folder / "conversation")
    turns = [("system", "Be brief."), ("user", "Hello"), ("assistant", "\ufffd\ufffdj")]
    assert [(turn["role"], turn["content"]) for turn in conversation.messages] == turns
    tokens = [*conversation.generator.tokens, 7]
    assert (len(tokens), conversation.generator.context, conversation.generator.stop_tokens) == (45, 64, {257})
    assert_same(conversation.generator.feed([7]), want, tolerance=0.03)
    assert_same(Generator(folder / "package").feed(tokens), want, tolerance=0.03)
    again = Conversation(folder / "package", system="Be brief.")
    list(again.reply("Hello", limit=1))
    assert again.generator.tokens == tokens[:41]


def test_a_failed_restore_changes_nothing(checkpoint, package, tmp_path):
    export(checkpoint, tmp_path / "other", weights="q4_0")
    other, conversation = Conversation(tmp_path / "other"), Conversation(package, system="Kept")
    list(other.reply("Hello", limit=2))
    other.save(tmp_path / "foreign")
    (tmp_path / "cut").write_bytes((tmp_path / "foreign").read_bytes()[:-30])
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("conversation.json", '{"version": 2}')
    for name, message in {
        "cut": "not a saved conversation",
        "later": "later release",
    }.items():
        with pytest.raises(satu.Error, match=message):
            conversation.restore(tmp_path / name)
    assert (len(conversation.messages), conversation.generator.tokens) == (1, [])
    assert not conversation.restore(tmp_path / "foreign")
    assert (conversation.messages, conversation.generator.tokens) == (other.messages, [])


def test_saving_replaces_only_a_conversation_and_keeps_its_mode_and_link(package, tmp_path):
    conversation = Conversation(package, system="Private")
    (tmp_path / "notes").write_text("Mine")
    np.savez(tmp_path / "arrays.npz", [1])
    for path in (tmp_path / "notes", tmp_path / "arrays.npz"):
        before = path.read_bytes()
        with pytest.raises(satu.Error, match="exists, and is not a saved conversation"):
            conversation.save(path)
        assert path.read_bytes() == before
    (tmp_path / "talk").touch(0o600)
    (tmp_path / "link").symlink_to("talk")
    conversation.save(tmp_path / "link")
    conversation.messages.append({"role": "user", "content": "Hello", "name": "caller"})
    conversation.save(tmp_path / "link")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "talk").stat().st_mode & 0o777) == (True, 0o600)
    later = Conversation(package)
    later.restore(tmp_path / "talk")
    assert later.messages == conversation.messages


def test_a_chat_goes_on_with_a_larger_export(command, checkpoint, package, tmp_path):
    options, cramped = ["--temperature", 0, "--max-tokens", 3], tmp_path / "cramped"
    saved = [*options, "--state", tmp_path / "talk"]
    export(checkpoint, cramped, context=40)
    (tmp_path / "talk").touch()
    first = command(cramped, *saved, "-p", "One")
    assert "larger --context" in command(cramped, *saved, "-p", "Two", status=1).stderr
    second = command(package, *saved, "-p", "Two")
    assert "the messages are run again" in second.stderr
    assert first.stdout + second.stdout == command(package, *options, text="One\nTwo\n").stdout


def test_special_tokens_in_a_message_stay_text(package):
    conversation = Conversation(package)
    list(conversation.reply(f"a{llama.END}{llama.START}{{{{ 1 }}}}", limit=1))
    tokens = conversation.generator.tokens
    assert [token for token in tokens if token >= 256] == [256, 257, 256]
    assert len(tokens) == 3 + len(f"user:a{llama.END}{llama.START}{{{{ 1 }}}}assistant:")


def test_chat_streams_saves_and_goes_on(command, package, tmp_path):
    options = [package, "--seed", 5, "--temperature", 1, "--top-p", 0.9, "--max-tokens", 15]
    both = command(*options, text="One\n\nTwo\n").stdout
    assert both.strip()
    assert (
        "".join(command(*options, "--state", tmp_path / "talk", "-p", text).stdout for text in ("One", "Two")) == both
    )


def test_chat_stops_cleanly(command, package, tmp_path):
    assert (
        "the context is full: it holds 40 tokens"
        in command(package, "--context", 40, "--temperature", 0, text="Hi\nHi\nHi\n", status=1).stderr
    )
    assert "No such file" in command(tmp_path / "absent", status=1).stderr


def test_the_reply_alone_goes_to_standard_output(package):
    line = [BUILD / "satu", "chat", package, "-p", "Hi", "--seed", "3", "--temperature", "2", "--max-tokens", "300"]
    done = subprocess.run(
        [*line, "--top-k", "200", "--min-p", "0.01", "--repetition-penalty", "1.1"], capture_output=True
    )
    said = "".join(Conversation(package).reply("Hi", Sampler(2, 0.9, 3, 200, 0.01, 1.1), 300))
    shown = "".join(c for c in said if c in "\t\n" or not (c < " " or "\x7f" <= c <= "\x9f"))
    assert (done.returncode, done.stdout.decode()) == (0, shown + "\n")
    assert shown != said
    assert b"tokens a second" in done.stderr


def test_at_a_terminal(tmp_path):
    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], 30)[0], seen
            seen += os.read(terminal, 1)

    def enter(keys):
        """The prompt comes just before the terminal is set to pass on each key."""
        expect(b"> ")
        for _ in range(3000):
            if termios.tcgetattr(far_end)[3] & termios.ICANON:
                time.sleep(0.01)
        os.write(terminal, keys)

    folder = llama.write_checkpoint(tmp_path / "long", max_position_embeddings=10**6)
    (folder / "generation_config.json").write_text('{"eos_token_id": []}')
    terminal, far_end = pty.openpty()
    line, environment = [BUILD / "satu", "chat", folder, "--seed", "1"], os.environ | {"TERM": "vt100"}
    chat = subprocess.Popen(line, stdin=far_end, stderr=far_end, stdout=subprocess.PIPE, env=environment)
    try:
        enter(b"ello\x01H\n")  # Ctrl-A goes to the start of the line.
        assert select.select([chat.stdout], [], [], 30)[0]
        chat.send_signal(signal.SIGINT)
        expect(b"(cancelled")
        enter(f"/save {tmp_path / 'talk'}\n".encode())
        enter(b"\x04")
        expect(b"tokens a second")
        assert chat.wait(30) == 0
    finally:
        chat.kill()
        chat.communicate()
    with zipfile.ZipFile(tmp_path / "talk") as archive:
        question, answer = json.loads(archive.read("conversation.json"))["messages"]
    assert (question["content"], bool(answer["content"])) == ("Hello", True)


def test_the_c_example_chats(tmp_path):
    folder = llama.write_checkpoint(tmp_path)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": list(range(60, 124))}))
    done = subprocess.run([BUILD / "examples/chat", folder], input=b"One\nTwo\n", capture_output=True, check=True)
    assert done.stdout.decode().count("\n") >= 2
    assert len((Path(__file__).parents[1] / "examples/chat.c").read_text().splitlines()) < 40
    assert subprocess.run([BUILD / "examples/chat", tmp_path / "absent"], capture_output=True).returncode == 1
