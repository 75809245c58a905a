from tvm_nbdebug.hints.phrases import choices, code, listed, quoted


def test_a_value_cannot_break_out_of_its_code_span():
    assert code("a` **b**\n`c") == "`a **b** c`"
    assert len(code("x" * 10_000)) < 200


def test_a_quote_drops_the_failed_condition_unless_that_is_all():
    assert quoted("Check failed: a == b (1 vs. 2) : sizes T.int64(1) and 2 differ.") == "“sizes 1 and 2 differ”."
    assert quoted("Check failed: (found) is false:") == "“Check failed: (found) is false”."


def test_a_long_list_is_cut_with_a_count():
    assert listed(map(str, [*range(20), 0])).endswith("`11` and 8 more")


def test_choices_lead_with_the_nearest_and_guess_only_when_one_is_near():
    assert choices("mcup", ["mattr", "mcpu"]) == "Did you mean `mcpu`? Valid here: `mcpu`, `mattr`."
    assert choices("zzz", ["mattr"]) == "Valid here: `mattr`."
    assert choices("zzz", []) == ""
