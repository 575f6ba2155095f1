"""The heads inside Hugging Face models, on tiny random configs that need no download."""

import copy

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from saved_heads import FOLDER, build
from tokenizers import Tokenizer, models, pre_tokenizers
from torch.testing import assert_close
from transformers import AutoModelForSequenceClassification, BertConfig, BertModel, BertPreTrainedModel

from ordinate import InputError, nn
from ordinate.nn.metrics import LogLoss

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

WORDS = ["pad", "awful", "poor", "fair", "good", "superb", "film"]
TEXTS = [f"film {word}" for word in WORDS[1:6]]
TINY = {
    "vocab_size": len(WORDS),
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "pad_token_id": 0,
    "num_labels": 5,
}
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
ARCHITECTURES = {
    "encoder": (lambda: BertConfig(**TINY, **NO_DROPOUT, initializer_range=0.3), "classifier"),
    "decoder": (lambda: transformers.LlamaConfig(**TINY, initializer_range=0.3), "score"),
}


@pytest.fixture(scope="module")
def tokenizer():
    words = Tokenizer(models.WordLevel({word: place for place, word in enumerate(WORDS)}, "pad"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="pad", model_input_names=["input_ids", "attention_mask"]
    )


@pytest.fixture(params=ARCHITECTURES)
def swapped(request):
    make_config, name = ARCHITECTURES[request.param]
    model = AutoModelForSequenceClassification.from_config(make_config())
    setattr(model, name, nn.OrdinalHead.like(getattr(model, name)))
    return model, name


def trained(model, tokenizer, folder, batch, steps):
    """Each step sees every text twice, in batches of this size."""
    options = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=10 // batch,
        max_steps=steps,
        learning_rate=0.02,
        use_cpu=True,
        disable_tqdm=True,
        report_to="none",
    )
    data = [{**tokenizer(text), "labels": rank} for rank, text in enumerate(TEXTS)] * 2
    transformers.Trainer(model, options, train_dataset=data, processing_class=tokenizer).train()
    return model.eval()


def probabilities(model, tokenizer):
    return model(**tokenizer(TEXTS, return_tensors="pt")).logits.softmax(-1).detach()


@pytest.mark.parametrize("lora", [False, True])
def test_from_trainer_to_pipeline(swapped, lora, tokenizer, tmp_path):
    model, name = swapped
    if lora:
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS"))
    untrained = copy.deepcopy(model)
    expected = probabilities(trained(model, tokenizer, tmp_path / "run", 5, 60), tokenizer)
    assert expected.argmax(1).tolist() == [0, 1, 2, 3, 4]
    if lora:
        untrained.load_adapter(tmp_path / "run" / "checkpoint-60", "default")
        model = untrained.merge_and_unload()

    setattr(model, name, getattr(model, name).to_linear())
    model.save_pretrained(tmp_path / "model")
    tokenizer.save_pretrained(tmp_path / "model")
    _, report = AutoModelForSequenceClassification.from_pretrained(
        tmp_path / "model", output_loading_info=True
    )
    assert not any(report.values())
    answers = transformers.pipeline("text-classification", str(tmp_path / "model"), top_k=None)(TEXTS)
    actual = [
        [item["score"] for item in sorted(answer, key=lambda item: item["label"])] for answer in answers
    ]
    assert_close(torch.tensor(actual), expected, atol=1e-4, rtol=0)


def test_accumulated_gradients_give_the_model_of_whole_batches(swapped, tokenizer, tmp_path):
    whole, pieces = (trained(copy.deepcopy(swapped[0]), tokenizer, tmp_path, batch, 3) for batch in (10, 2))
    assert_close(probabilities(pieces, tokenizer), probabilities(whole, tokenizer), atol=1e-4, rtol=0)


def test_a_head_that_was_not_folded_is_never_replaced_in_silence(swapped, tmp_path):
    swapped[0].save_pretrained(tmp_path)
    with pytest.raises(RuntimeError, match="mismatch"):
        AutoModelForSequenceClassification.from_pretrained(tmp_path)


def rater(make_head):
    class Rater(BertPreTrainedModel):
        def __init__(self, config):
            super().__init__(config)
            self.bert, self.head = BertModel(config), make_head()
            self.post_init()

    return Rater


@pytest.fixture
def encoder(tmp_path):
    """A folder with an encoder and no head. Meanwhile, uninitialised memory holds NaN."""
    BertModel(BertConfig(**TINY)).save_pretrained(tmp_path)
    torch.use_deterministic_algorithms(True)
    yield tmp_path
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "make_head",
    [
        lambda: nn.CORALHead(1, 4, counts=[1, 2, 3, 4]),
        lambda: nn.CORNHead(1, 4, counts=[1, 2, 3, 4]),
        lambda: nn.OrderedThresholds(4, counts=[1, 2, 3, 4]),
        lambda: nn.OrdinalHead(1, 4),
    ],
)
def test_from_pretrained_starts_a_new_head_and_keeps_a_saved_one(make_head, dtype, encoder):
    kind, features = rater(make_head), torch.tensor([[0.0], [1.0]], dtype=dtype)
    model = kind.from_pretrained(encoder, dtype=dtype)
    assert_close(model.head(features)[0], make_head().to(dtype)(features)[0])
    assert 0 < (model.head(features).diff(dim=0).abs().max()) < 10

    for tensor in model.head.state_dict().values():
        tensor += torch.rand_like(tensor)
    model.save_pretrained(encoder / "trained")
    assert_close(kind.from_pretrained(encoder / "trained").head(features), model.head(features))


def test_a_first_release_checkpoint_is_refused_until_upgraded(encoder):
    for kind, size, state, features, logits in torch.load(FOLDER / "heads-0.1.0.pt")[1::2]:
        model_class = rater(lambda kind=kind, size=size: build(kind, size))
        model, path = model_class(BertConfig(**TINY)), encoder / "model.safetensors"
        weights = model.bert.state_dict(prefix="bert.") | {f"head.{key}": state[key] for key in state}
        save_file(weights, path, {"format": "pt"})
        with pytest.raises((InputError, RuntimeError), match=r"load_state_dict|mismatch"):
            model_class.from_pretrained(encoder)
        model.load_state_dict(load_file(path))
        model.save_pretrained(encoder)
        assert_close(model_class.from_pretrained(encoder).head(features), logits)


def test_from_pretrained_keeps_the_weights_of_a_loss_and_the_sums_of_a_metric(encoder):
    def parts():
        return torch.nn.ModuleList([nn.CORNLoss(class_weight=[1, 2, 3], threshold_weight=[4, 5]), LogLoss(3)])

    logits, ranks = torch.randn(9, 2), torch.randint(3, (9,))
    results = [
        (loss_fn(logits, ranks), metric(loss_fn.distribution(logits), ranks))
        for loss_fn, metric in (parts(), rater(parts).from_pretrained(encoder, dtype=torch.bfloat16).head)
    ]
    assert_close(*results)


def test_options_that_from_pretrained_would_empty_are_explained(encoder):
    with pytest.raises(InputError, match="Pass a list"):
        rater(lambda: nn.CORNLoss(class_weight=torch.tensor([1.0, 2.0]))).from_pretrained(encoder)
