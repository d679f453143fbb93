"""Finds compensations that accept `None` for their step's result, and then do nothing.

Its body is followed as if the result were `None`. Whatever cannot be decided counts in its favour.
"""

import ast
from collections.abc import Iterable, Sequence

_LOGGING = {"print", "debug", "info", "warning", "warn", "error", "exception", "critical", "log"}
_ACTS = (ast.Call, ast.Await, ast.Raise, ast.Assert, ast.Yield, ast.YieldFrom)


def gives_up_on_none(function: ast.FunctionDef | ast.AsyncFunctionDef, result: str) -> bool:
    """Tell whether the function skips all of its work when the parameter `result` is `None`."""
    parameters = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
    assigned = (
        node.id
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
    walk = _NoneTracer(result, {*(p.arg for p in parameters[1:]), *assigned} - {result})
    walk.block(function.body)
    return walk.left_out and not walk.acted


class _NoneTracer:
    def __init__(self, result: str, others: set[str]) -> None:
        self._result: str | None = result
        self._others = others
        """The other parameters and the variables, any of which could name the effect."""
        self._tested = False
        self.left_out = False
        self.acted = False

    def block(self, statements: Sequence[ast.stmt]) -> bool:
        """Follow the statements. True if they are sure to return."""
        for position, statement in enumerate(statements):
            if self._statement(statement):
                self._leave_out(statements[position + 1 :])
                return True
        return False

    def _statement(self, node: ast.stmt) -> bool:
        match node:
            case ast.If(test, body, orelse):
                if (truth := self._expression(test)) is None:
                    return self.block(body) & self.block(orelse)
                self._leave_out(orelse if truth else body)
                return self.block(body if truth else orelse)
            case ast.Match(subject, cases) if self._is_result(subject):
                self._tested = True
                for case in cases:
                    if _takes_none(case.pattern):
                        self._leave_out(other for other in cases if other is not case)
                        return self._match(case, cases)
                self._leave_out(cases)
            case ast.For(iter=ast.BoolOp(ast.Or(), [first, ast.List([]) | ast.Tuple([])])) if (
                self._is_result(first)
            ):
                self._tested = True
                self._leave_out(node.body)
                return self.block(node.orelse)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    self._expression(item.context_expr)
                return self.block(body)
            case ast.Try(body, _, orelse, last):  # Its handlers matter only if the body acts.
                return self.block([*body, *orelse]) | self.block(last)
            case ast.Return(value):
                if value is not None and self._expression(value) is not False:
                    self._act(value)  # Under `@outbox`, it is an event.
                return True
            case ast.Expr(value):
                self._expression(value)
            case _:
                self._run(node)
        return False

    def _match(self, case: ast.match_case, cases: list[ast.match_case]) -> bool:
        if case.guard is None:
            return self.block(case.body)
        for other in cases[cases.index(case) :]:
            self._run(other)
        return False

    def _expression(self, node: ast.expr) -> bool | None:
        """Follow the expression, and give its truth if that is known."""
        match node:
            case ast.Constant(None) | ast.List([]) | ast.Tuple([]):
                return False
            case ast.Name() if self._is_result(node):
                self._tested = True
                return False
            case ast.UnaryOp(ast.Not(), operand):
                return None if (truth := self._expression(operand)) is None else not truth
            case ast.Compare(left, [op], [ast.Constant(None)]) if self._is_result(left):
                self._tested = True
                return isinstance(op, ast.Is | ast.Eq)
            case ast.Call(ast.Name("isinstance"), [value, _]) if self._is_result(value):
                self._tested = True
                return None if "None" in ast.unparse(node) else False
            case ast.IfExp(test, body, orelse):
                if (truth := self._expression(test)) is not None:
                    self._leave_out([orelse if truth else body])
                    return self._expression(body if truth else orelse)
            case ast.BoolOp(op, values):
                decisive, known = isinstance(op, ast.Or), True
                for position, value in enumerate(values):
                    if (truth := self._expression(value)) is decisive:
                        self._leave_out(values[position + 1 :])
                        return decisive
                    known &= truth is not None
                return not decisive if known else None
        self._run(node)
        return None

    def _is_result(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id == self._result

    def _run(self, node: ast.AST) -> None:
        if _acts(node):
            self._act(node)
        if any(self._is_result(name) and isinstance(name.ctx, ast.Store) for name in _names(node)):
            self._result = None

    def _act(self, node: ast.AST) -> None:
        # Ahead of the test, a call that is given nothing of the run only prepares, as for a client.
        given = any(
            name.id in {*self._others, self._result} and isinstance(name.ctx, ast.Load)
            for name in _names(node)
        )
        self.acted |= self._tested or given

    def _leave_out(self, nodes: Iterable[ast.AST]) -> None:
        self.left_out |= self._tested and any(map(_acts, nodes))


def _names(node: ast.AST) -> list[ast.Name]:
    return [name for name in ast.walk(node) if isinstance(name, ast.Name)]


def _acts(node: ast.AST) -> bool:
    """Tell whether the code could change anything other than a log or a variable."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _LOGGING:
            return False
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            return True
        case ast.Return(ast.Dict() | ast.Name() | ast.List([_, *_])):
            return True
    return isinstance(node, _ACTS) or any(map(_acts, ast.iter_child_nodes(node)))


def _takes_none(pattern: ast.pattern) -> bool:
    match pattern:
        case ast.MatchOr(patterns):
            return any(map(_takes_none, patterns))
        case ast.MatchAs(inner):
            return inner is None or _takes_none(inner)
    return isinstance(pattern, ast.MatchSingleton) and pattern.value is None
