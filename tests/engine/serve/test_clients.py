"""The `openai` and `anthropic` SDKs, with default settings, through a gateway on real vLLM."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from sandbox.waiting import wait_for
from tests.engine.serve.gateways import ALIAS, ALIAS_KEY, KEY, metric, routes_to, running_gateway
from tests.support.checkpoints import LLAMA

LENGTH = LLAMA["max_position_embeddings"]
HELLO = [{"role": "user", "content": "Hello"}]
TOO_LONG = [{"role": "user", "content": "a" * (LENGTH + 1)}]
GREEDY = {"messages": HELLO, "max_tokens": 12, "extra_body": {"temperature": 0}}


def openai_client(gateway):
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=ALIAS_KEY)


def anthropic_client(gateway):
    return anthropic.Anthropic(base_url=gateway.url, api_key=ALIAS_KEY)


@pytest.fixture(scope="module")
def gateway(shared_replica, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway"), shared_replica) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def direct(shared_replica):
    """What the replica answers with no gateway."""
    return shared_replica.client.chat.completions.create(model="model", **GREEDY)


class TestOpenAI:
    @pytest.fixture
    def client(self, gateway):
        with openai_client(gateway) as client:
            yield client

    def test_chat_says_what_the_replica_says(self, client, direct):
        answer = client.chat.completions.create(model=ALIAS, **GREEDY)
        assert (answer.choices, answer.usage) == (direct.choices, direct.usage)

    @pytest.mark.parametrize("with_usage", [False, True])
    def test_a_stream_says_the_same_and_has_usage_only_if_asked(self, client, direct, with_usage):
        options = {"stream_options": {"include_usage": True}} if with_usage else {}
        chunks = list(client.chat.completions.create(model=ALIAS, stream=True, **GREEDY, **options))
        choices = [choice for chunk in chunks for choice in chunk.choices]
        text = "".join(choice.delta.content or "" for choice in choices)
        assert (text, choices[-1].finish_reason) == (direct.choices[0].message.content, "length")
        counts = [chunk.usage.total_tokens for chunk in chunks if chunk.usage]
        assert counts == [direct.usage.total_tokens] * with_usage

    def test_a_response_is_retrieved_and_continued(self, client):
        asked = {"model": ALIAS, "input": "Hello", "max_output_tokens": 16}
        first = client.responses.create(**asked)
        assert client.responses.retrieve(first.id).output_text == first.output_text != ""
        second = client.responses.create(previous_response_id=first.id, **asked)
        assert second.usage.input_tokens > first.usage.input_tokens + len(first.output_text)

    def test_a_streamed_response_is_continued(self, client):
        asked = {"model": ALIAS, "input": "Hello", "max_output_tokens": 16}
        *_, last = client.responses.create(stream=True, **asked)
        first = last.response
        *_, last = client.responses.create(stream=True, previous_response_id=first.id, **asked)
        assert last.response.usage.input_tokens > first.usage.input_tokens + len(first.output_text)

    def test_a_background_response_is_cancelled(self, client):
        def cancel_a_new_one():
            started = client.responses.create(model=ALIAS, input="Hello", background=True)
            return client.responses.cancel(started.id)

        # vLLM refuses to cancel one that has finished, which a slow client can let happen.
        cancelled = wait_for(cancel_a_new_one, ignore=openai.BadRequestError)
        assert cancelled.status == client.responses.retrieve(cancelled.id).status == "cancelled"

    def test_an_unknown_response_is_not_found(self, client):
        unknown = "resp_0123456789abcdef"
        for ask in (client.responses.retrieve, client.responses.cancel):
            with pytest.raises(openai.NotFoundError, match="VLLM_ENABLE_RESPONSES_API_STORE"):
                ask(unknown)
        with pytest.raises(openai.NotFoundError, match=unknown):
            client.responses.create(model=ALIAS, input="a", previous_response_id=unknown)

    def test_a_key_sees_its_own_models_with_their_length(self, client):
        def lengths(key):
            return {each.id: each.max_model_len for each in client.copy(api_key=key).models.list()}

        assert lengths(ALIAS_KEY) == {ALIAS: LENGTH}
        assert lengths(KEY) == dict.fromkeys((ALIAS, "model", "tuned", "text"), LENGTH)
        assert client.models.retrieve(ALIAS).max_model_len == LENGTH

    def test_each_error_has_its_type(self, client):
        with pytest.raises(openai.AuthenticationError) as raised:
            client.copy(api_key="wrong").chat.completions.create(model=ALIAS, **GREEDY)
        assert raised.value.type == "authentication_error"
        with pytest.raises(openai.NotFoundError, match=ALIAS) as raised:
            client.chat.completions.create(model="tuned", **GREEDY)
        assert raised.value.code == "model_not_found"
        for stream in (False, True):
            with pytest.raises(openai.BadRequestError, match=str(LENGTH)):
                client.chat.completions.create(model=ALIAS, messages=TOO_LONG, stream=stream)


class TestAnthropic:
    @pytest.fixture
    def client(self, gateway):
        with anthropic_client(gateway) as client:
            yield client

    def test_a_message_says_what_the_replica_says(self, client, direct):
        message = client.messages.create(model=ALIAS, **GREEDY)
        assert message.content[0].text == direct.choices[0].message.content
        assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 12)

    def test_a_stream_says_the_same(self, client, direct):
        with client.messages.stream(model=ALIAS, **GREEDY) as stream:
            text, message = "".join(stream.text_stream), stream.get_final_message()
        assert text == message.content[0].text == direct.choices[0].message.content
        assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 12)

    def test_tokens_are_counted(self, client, direct):
        counted = client.messages.count_tokens(model=ALIAS, messages=HELLO)
        assert counted.input_tokens == direct.usage.prompt_tokens

    def test_a_key_sees_its_own_models(self, client):
        assert [each.id for each in client.models.list()] == [ALIAS]

    def test_each_error_has_its_type(self, client):
        with pytest.raises(anthropic.AuthenticationError) as raised:
            client.copy(api_key="wrong").messages.create(model=ALIAS, **GREEDY)
        assert raised.value.body["error"]["type"] == "authentication_error"
        with pytest.raises(anthropic.NotFoundError, match=ALIAS):
            client.messages.create(model="tuned", **GREEDY)
        for stream in (False, True):
            with pytest.raises(anthropic.BadRequestError, match=str(LENGTH)):
                client.messages.create(model=ALIAS, messages=TOO_LONG, max_tokens=1, stream=stream)


class TestTokens:
    """The gateway's `shardlift_proxy_tokens_total` against vLLM's own counters."""

    @pytest.fixture(scope="class")
    @classmethod
    def gateway(cls, shared_replica, tmp_path_factory):
        """A separate gateway, since another test's background response may be counted late."""
        with running_gateway(tmp_path_factory.mktemp("gateway"), shared_replica) as gateway:
            yield gateway

    @pytest.fixture
    def agreed_count(self, gateway, shared_replica):
        """A function that gives the test's completion tokens, once gateway and engine agree."""

        def of_engine():
            url, names = shared_replica.url, ("prompt", "generation")
            wait_for(lambda: not metric(url, "vllm:num_requests_running"), "an idle engine")
            return [metric(url, f"vllm:{name}_tokens_total") for name in names]

        def of_gateway():
            url, name = gateway.control_url, "shardlift_proxy_tokens_total"
            kinds = ("prompt", "completion")
            return [metric(url, name, key="one", model=ALIAS, kind=kind) for kind in kinds]

        def growth(read):
            before = read()
            return lambda: [now - then for now, then in zip(read(), before, strict=True)]

        def agreed():
            prompt, completion = added_in_gateway()
            assert [prompt, completion] == added_in_engine()
            return prompt and completion

        added_in_gateway, added_in_engine = growth(of_gateway), growth(of_engine)
        return lambda: wait_for(agreed, "equal counts", timeout=60, ignore=AssertionError)

    @pytest.fixture(params=["chat", "completions", "responses", "messages"])
    def generate(self, request, gateway):
        """A function that asks one route for `tokens` tokens."""
        with openai_client(gateway) as client, anthropic_client(gateway) as other:
            create, prompt, limit = {
                "chat": (client.chat.completions.create, {"messages": HELLO}, "max_tokens"),
                "completions": (client.completions.create, {"prompt": "Hello"}, "max_tokens"),
                "responses": (client.responses.create, {"input": "Hello"}, "max_output_tokens"),
                "messages": (other.messages.create, {"messages": HELLO}, "max_tokens"),
            }[request.param]
            asked = {"model": ALIAS, "extra_body": {"temperature": 0}, **prompt}
            yield lambda tokens, **options: create(**asked, **{limit: tokens}, **options)

    def test_a_plain_answer_counts_as_in_the_engine(self, agreed_count, generate):
        generate(16)
        assert agreed_count() == 16

    def test_a_stream_counts_as_in_the_engine(self, agreed_count, generate):
        list(generate(16, stream=True))
        assert agreed_count() == 16

    def test_a_stream_that_the_client_leaves_counts_as_in_the_engine(self, agreed_count, generate):
        tokens = LENGTH - 64
        with generate(tokens, stream=True) as stream:
            list(itertools.islice(stream, 8))
        assert agreed_count() < tokens


def test_held_streams_end_in_the_answer_or_in_an_error_of_the_sdk(shared_replica, direct, tmp_path):
    """One test, so that all the streams wait out the gateway's 30 s of silence together."""
    with contextlib.ExitStack() as stack:
        waking, asleep = (
            stack.enter_context(running_gateway(tmp_path / name, shared_replica, hosts=()))
            for name in ("waking", "asleep")
        )
        cases = [(waking, HELLO), (waking, TOO_LONG), (asleep, HELLO)]
        threads = stack.enter_context(ThreadPoolExecutor(2 * len(cases)))

        def open_streams(create_at):
            asked = GREEDY | {"model": ALIAS, "stream": True}
            return [
                threads.submit(create_at(gateway), **asked | {"messages": messages})
                for gateway, messages in cases
            ]

        chats = open_streams(
            lambda at: stack.enter_context(openai_client(at)).chat.completions.create
        )
        messages = open_streams(
            lambda at: stack.enter_context(anthropic_client(at)).messages.create
        )
        # Neither gateway knows a replica yet, so each of these streams begins with a comment.
        chats, messages = ([each.result() for each in opened] for opened in (chats, messages))
        waking.follow(routes_to(shared_replica))
        asleep.follow(routes_to(shared_replica, hosts=(), wake_timeout_seconds=1))

        text = direct.choices[0].message.content
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chats[0]) == text
        deltas = [event.delta for event in messages[0] if event.type == "content_block_delta"]
        assert "".join(delta.text for delta in deltas) == text
        for (_, refused, timed_out), sdk in ((chats, openai), (messages, anthropic)):
            with pytest.raises(sdk.APIError, match=str(LENGTH)):
                list(refused)
            with pytest.raises(sdk.APIError) as raised:
                list(timed_out)
            assert "wake_timeout" in str(raised.value.body)
