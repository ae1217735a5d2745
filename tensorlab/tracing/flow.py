"""Does an array that came down go back up? Events hold no values, so this follows the variables.

It reads the syntax tree of the innermost function that takes part in both calls, or else of the two
functions that make them.
"""

import ast
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import zip_longest

from tensorlab.core.events.callers import Call

_SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_FILLS = {"append", "extend", "insert", "update", "put"}
_ANY = "[any entry]"  # What uses a dictionary as a whole uses this.
_NO_VALUES = {"shape", "dtype", "size", "ndim", "len", "zeros_like", "ones_like", "empty_like"}


def feeds(read: tuple[Call, ...], fill: tuple[Call, ...]) -> bool | None:
    """Whether what `read` gave is used by the later `fill`. None if there is no source to tell."""
    shared = []
    for first, second in zip_longest(read, fill):
        if first and second and first[0] == second[0]:
            shared.append((first, second))
        if first != second:
            break
    # A function may hand the array to its caller, which passes it to the next call.
    for first, second in reversed(shared):
        scopes = _scopes("".join(linecache.getlines(first[0])))
        if not scopes and first is shared[-1][0]:  # an outer `python -c` has no source either
            return None
        if any(_flows(statements, first, second) for statements in scopes):
            return True
    return read[-1][0] == fill[-1][0] and _is_handed_over(read[-1], fill[-1])


def _is_handed_over(read: Call, fill: Call) -> bool:
    """From one function to another through a global or, in one class, through an attribute."""
    text = "".join(linecache.getlines(read[0]))
    sources, sinks = (
        [(scope, *found) for scope in _scopes(text) if (found := _find(scope, call))]
        for call in (read, fill)
    )
    if not sources or not sinks or sources[0][0] is sinks[0][0]:
        return False
    (first, start, _), (second, end, given) = sources[0], sinks[0]
    lasting = {name for each in first if isinstance(each, ast.Global) for name in each.names}
    carriers = _carry(_changed(first[start]), first[start + 1 :])
    for owner in (each for each in ast.walk(_tree(text)) if isinstance(each, ast.ClassDef)):
        if all(owner.lineno < (call[1] or 0) <= (owner.end_lineno or 0) for call in (read, fill)):
            lasting |= {name for name in carriers if "." in name}
    return bool(_carry(carriers & lasting, second[:end]) & _used(given))


def _flows(statements: list[ast.stmt], read: Call, fill: Call) -> bool:
    """Go from one call to the other, round a loop if need be, keeping the names that carry it."""
    if not (source := _find(statements, read)) or not (sink := _find(statements, fill)):
        return False
    (start, taken), (end, given) = source, sink
    if read != fill and taken in _parts(given):
        return True
    wanted = _used(given)
    for each in _parts(statements[end]):  # In `[f(a) for a in arrays]`, f takes from the arrays.
        if isinstance(each, ast.comprehension) and wanted & _changed(each):
            wanted = wanted - _changed(each) | _used(each.iter)
    carriers = _changed(statements[start])
    if start < end:
        return bool(_carry(carriers, statements[start + 1 : end]) & wanted)
    loops = [
        at
        for at, each in enumerate(statements[: end + 1])
        if isinstance(each, ast.For | ast.AsyncFor | ast.While)
        and statements[start] in ast.walk(each)
    ]
    if loops:
        inside = set(ast.walk(statements[loops[-1]]))
        carriers = _carry(carriers, [each for each in statements[start + 1 :] if each in inside])
        carriers -= _in_place(*statements[loops[-1] : start + 1])
    else:  # Only an attribute, such as self.state, lasts until the function's next call.
        carriers = {name for name in _carry(carriers, statements[start + 1 :]) if "." in name}
    return bool(_carry(carriers, statements[max(loops, default=0) : end]) & wanted)


def _in_place(loop: ast.stmt, *body: ast.stmt) -> set[str]:
    """The `frames` of `frames[i] = ...`, where each round has read its own `frames[i]`."""
    targets = _targets((loop, *body)[-1])
    read = {ast.unparse(part) for each in body for part in _parts(each) if part not in targets}
    return {
        ast.unparse(each.value)
        for each in targets
        if isinstance(each, ast.Subscript)
        and _used(each.slice) & _changed(loop)
        and ast.unparse(each) in read
    }


def _carry(carriers: set[str], path: list[ast.stmt]) -> set[str]:
    """The names that hold the values after these statements."""
    for statement in path:
        source: ast.AST = statement
        replaced = _targets(statement)
        match statement:
            case ast.Assign(value=value):
                source = value
            case ast.Expr(ast.Call(ast.Attribute(_, "copyto"), [target, value], [])):
                source, replaced = value, [target]
            case ast.AugAssign():
                replaced = []
        if carriers & _used(source):
            carriers = carriers | _changed(statement)
        else:
            carriers = carriers - set(map(_whole, replaced))
    return carriers


def _whole(target: ast.AST) -> str:
    """To assign to `frame[:]` leaves nothing of the old `frame` either."""
    return ast.unparse(target).removesuffix("[:]").removesuffix("[...]")


def _find(statements: list[ast.stmt], call: Call) -> tuple[int, ast.AST] | None:
    """The number of the statement that a call is in, and its expression; of `x[:] = a`, the `a`."""
    for number, statement in enumerate(statements):
        is_around = statement.lineno <= (call[1] or 0) <= (statement.end_lineno or 0)
        for part in _parts(statement) if is_around else ():
            if isinstance(part, ast.Call | ast.Subscript | ast.ListComp) and (
                (part.end_lineno, part.end_col_offset) == call[1:]
            ):
                is_target = part in _targets(statement)
                return number, getattr(statement, "value", part) if is_target else part
    return None


def _targets(statement: ast.AST) -> list[ast.AST]:
    return [e for e in _parts(statement) if isinstance(getattr(e, "ctx", None), ast.Store)]


def _changed(statement: ast.AST) -> set[str]:
    """What is assigned to, wholly or in part, and the `log` of `log.append(...)`."""
    targets = _targets(statement)
    entries = _entries(targets)
    found = [e.value if isinstance(e, ast.Subscript) and e not in entries else e for e in targets]
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method in _FILLS:
            found.append(owner)
        case ast.Expr(ast.Call(ast.Attribute(_, "copyto"), [target, *_])):
            found.append(target)
        case ast.Expr(ast.Call(keywords=keywords)):
            found += [each.value for each in keywords if each.arg == "out"]
    return {*map(ast.unparse, found), *(ast.unparse(each.value) + _ANY for each in entries)}


def _used(node: ast.AST) -> set[str]:
    parts = list(_parts(node))
    entries = _entries(parts)
    named = [
        each
        for each in parts
        if isinstance(each, ast.Name | ast.Attribute) and isinstance(each.ctx, ast.Load)
    ]
    whole = set(named) - {each.value for each in entries}
    return {*map(ast.unparse, [*named, *entries]), *(ast.unparse(each) + _ANY for each in whole)}


def _entries(parts: Iterable[ast.AST]) -> list[ast.Subscript]:
    """Such as `stats["count"]`, which is a variable of its own."""
    subscripts = (each for each in parts if isinstance(each, ast.Subscript))
    return [each for each in subscripts if isinstance(getattr(each.slice, "value", None), str)]


def _parts(node: ast.AST) -> Iterator[ast.AST]:
    """A node and its expressions, without those such as `a.shape` that take none of the values."""
    head = getattr(node, "func", node)
    name = getattr(head, "attr", None if head is node else getattr(head, "id", None))
    if name not in _NO_VALUES:
        yield node
        for child in ast.iter_child_nodes(node):
            yield from () if isinstance(child, ast.stmt) else _parts(child)


@lru_cache(maxsize=16)
def _tree(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:  # The file has been edited since it ran.
        return ast.parse("")


@lru_cache(maxsize=16)
def _scopes(source: str) -> list[list[ast.stmt]]:
    """The statements of the module and of each function, in the order in which they are written."""

    def statements(node: ast.AST) -> Iterator[ast.stmt]:
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, _SCOPES | ast.expr):
                yield from [child] if isinstance(child, ast.stmt) else []
                yield from statements(child)

    tree = _tree(source)
    scopes = [tree, *(each for each in ast.walk(tree) if isinstance(each, _SCOPES))]
    return [list(statements(scope)) for scope in scopes] if tree.body else []
