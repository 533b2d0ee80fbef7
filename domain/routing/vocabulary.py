"""The words that routing looks for, in English and Chinese.

English matches whole words, so "capital" is not "api". Chinese has no spaces, so it matches
anywhere. A word signals one or more tags: a category, or a role such as "stakes".
"""

import re
from collections.abc import Iterator

CATEGORIES = ("code", "math", "research", "summarization", "vision", "writing")

_TERMS = {
    "code": """api bug code codebase compile compiler debug endpoint exception golang java
        javascript python refactor regex repository sdk sql traceback typescript
        代码 编程 调试 接口 程序 脚本 重构 编译 报错""",
    "math": """algebra arithmetic calculus equation geometry integral lemma math mathematical
        mathematics polynomial probability proof theorem 数学 证明 定理 方程 积分 概率 几何""",
    "research": "citation cite literature research source 研究 调研 文献 论文 来源 引用",
    "summarization": """classification classify extract extraction summarise summarize summary
        summarisation summarization 总结 摘要 概括 归纳 分类 提取""",
    "vision": "image photo photograph picture screenshot vision 图片 图像 照片 截图 视觉",
    "writing": """blog draft essay poem proofread rewrite story writing
        写作 草稿 文章 文案 润色 故事 作文""",
    "marker": "api code debug proof research vision 接口 代码 调试 证明 研究 视觉",
    "stakes": """architecture migration production proof research security theorem
        架构 安全 迁移 生产 证明 定理 研究""",
    "hard": """audit deploy derive design fix implement migrate prove research solve verify
        设计 实现 修复 审计 验证 证明 推导 部署 迁移 研究 求解""",
    "check": "audit benchmark test verification verify 测试 验证 审计 基准",
    "plain": "explain translate 解释 翻译",
}

ROUTINE_VERBS = """classify extract format proofread summarise summarize translate
    翻译 总结 概括 提取 分类 格式化 校对"""
ACTION_VERBS = f"""{ROUTINE_VERBS} add analyse analyze assess audit benchmark build calculate check
    compare compute create debug deploy derive describe design document draft estimate evaluate
    explain find fix generate identify implement investigate list migrate optimise optimize
    organise organize outline plan propose prove recommend refactor remove research review
    rewrite solve suggest test update verify write
    分析 比较 对比 编写 撰写 创建 调试 部署 推导 设计 评估 解释 查找 修复 生成 实现 列出 迁移
    优化 整理 证明 推荐 重构 研究 调研 审查 审计 检查 求解 计算 测试 更新 验证 添加 给出"""


def _inflections(word: str) -> Iterator[str]:
    yield word
    if not word.isascii():
        return
    yield word + ("es" if word.endswith(("s", "x", "ch")) else "s")
    if word.endswith("e"):
        yield from (word + "d", word[:-1] + "ing")
    elif word.endswith("y"):
        yield from (word[:-1] + "ies", word[:-1] + "ied", word + "ing")
    else:
        stem = word + "g" if word.endswith("bug") else word
        yield from (stem + "ed", stem + "ing")


def _index() -> dict[str, tuple[str, ...]]:
    tags: dict[str, tuple[str, ...]] = {}
    for tag, terms in _TERMS.items():
        for term in terms.split():
            for form in _inflections(term):
                tags[form] = (*tags.get(form, ()), tag)
    return tags


_TAGS = _index()
_ENGLISH = frozenset(term.encode() for term in _TAGS if term.isascii())
# Latin-1 letters stay, and all else becomes a space. It is five times as fast as a pattern.
_LETTERS = bytes(b if 0x61 <= b <= 0x7A or b >= 0xDF else 0x20 for b in range(256))
_HAN = re.compile("[一-鿿]")
_CHINESE = re.compile("|".join(term for term in _TAGS if not term.isascii()))


def count_tags(lowered: str) -> dict[str, int]:
    """For each tag, how many different words in a lower-case text signal it."""
    words = lowered.encode("latin-1", "replace").translate(_LETTERS).split()
    found = {word.decode() for word in _ENGLISH.intersection(words)}
    if not lowered.isascii() and _HAN.search(lowered):
        found.update(_CHINESE.findall(lowered))
    counts: dict[str, int] = {}
    for word in found:
        for tag in _TAGS[word]:
            counts[tag] = counts.get(tag, 0) + 1
    return counts


def any_of(terms: str) -> str:
    """A pattern for any one of the terms, uninflected, as an order is given."""
    english = "|".join(term for term in terms.split() if term.isascii())
    chinese = "|".join(term for term in terms.split() if not term.isascii())
    return f"(?:(?<![a-z])(?:{english})(?![a-z])|{chinese})"
