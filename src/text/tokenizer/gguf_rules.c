#include "text/tokenizer/gguf_rules.h"

#include "text/tokenizer/build.h"

#define RULE_CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define RULE_LEAD "[^\\r\\n\\p{L}\\p{N}]?" // What a word may take along from before it.
#define RULE_UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define RULE_LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define RULE_SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define RULE_CJK "[\\x{4e00}-\\x{9fa5}\\x{800}-\\x{4e00}\\x{ac00}-\\x{d7ff}]+"

// GPT-4's rule and GPT-4o's, which also cuts where a capital follows a small letter.
#define RULE_GPT4(number) \
  RULE_CONTRACTION "|" RULE_LEAD "\\p{L}+|" number "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|" RULE_SPACES
#define RULE_GPT4O(ending, number)                                                                             \
  RULE_LEAD RULE_UPPER "*" RULE_LOWER "+" ending "|" RULE_LEAD RULE_UPPER "+" RULE_LOWER "*" ending "|" number \
                       "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|" RULE_SPACES

static const satu_gguf_rule gguf_rules[] = {
    {"gpt-2 phi-2 ", {SATU_GPT2_PATTERN}},
    {"roberta-bpe ", {SATU_GPT2_PATTERN}, .start_token = true, .end_token = true},
    {"mpt olmo ", {SATU_GPT2_PATTERN}, .composed = true},
    {"smollm starcoder refact command-r codeshell exaone minerva-7b ", {"\\p{N}", SATU_GPT2_PATTERN}},
    {"falcon ", {"[\\p{P}$+<=>^~|`]+", SATU_GPT2_PATTERN, "[0-9]{3}"}},
    {"default ", {"[\\p{P}$+<=>^~|]+", SATU_GPT2_PATTERN, "\\p{N}+", "[0-9]{3}"}},
    {"llama-bpe llama3 llama-v3 falcon3 falcon-h1 lfm2 ",
     {RULE_GPT4("\\p{N}{1,3}")},
     .whole_words = true,
     .start_token = true},
    {"glm4 ", {RULE_GPT4("\\p{N}{1,3}")}, .whole_words = true},
    {"dbrx smaug-bpe chatglm-bpe ", {RULE_GPT4("\\p{N}{1,3}")}},
    {"qwen2 deepseek-r1-qwen ", {RULE_GPT4("\\p{N}")}, .composed = true},
    {"stablelm2 hunyuan ", {RULE_GPT4("\\p{N}")}},
    {"qwen35 ",
     {RULE_CONTRACTION "|" RULE_LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|" RULE_SPACES}},
    {"tekken pixtral ", {RULE_GPT4O("", "\\p{N}")}, .whole_words = true, .start_token = true},
    {"gpt-4o llama4 ", {RULE_GPT4O(RULE_CONTRACTION "?", "\\p{N}{1,3}")}},
    {"deepseek-coder ", {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", RULE_CJK, "\\p{N}"}},
    // Its letters are those with a case, but for Georgian's.
    {"deepseek-llm ",
     {"[\\r\\n]", "\\s?[^\\P{L&}\\x{10d0}-\\x{10ff}]+",
      "\\s?[!-/:-~\\x{ff01}-\\x{ff0f}\\x{ff1a}-\\x{ff5e}\\x{2018}-\\x{201f}\\x{3000}-\\x{3002}]+", "(?<!\\s)\\s++\\z",
      RULE_CJK, "\\p{N}+"}},
    {"deepseek-v3 hunyuan-dense ",
     {"\\p{N}{1,3}", "[\\x{4e00}-\\x{9fa5}\\x{3040}-\\x{30ff}]+",
      "[!-/:-@\\[-`{-~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\\r\\n]*|" RULE_SPACES}},
};

const satu_gguf_rule *satu_find_gguf_rule(satu_string name) {
  for (const satu_gguf_rule *rule = gguf_rules; rule < gguf_rules + SATU_COUNT(gguf_rules); rule++)
    for (const char *start = rule->names, *end; (end = strchr(start, ' ')); start = end + 1)
      if (satu_string_equal(name, (satu_string){start, (size_t)(end - start)})) return rule;
  return NULL;
}
