"""Small changes to a program's source, one at a time."""

import ast

_SWAPS = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.FloorDiv: ast.Mult, ast.Div: ast.Mult,
    ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Lt: ast.GtE, ast.Gt: ast.LtE, ast.LtE: ast.Gt, ast.GtE: ast.Lt,
    ast.In: ast.NotIn, ast.NotIn: ast.In, ast.And: ast.Or, ast.Or: ast.And,
}  # fmt: skip


def mutants(source):
    """Each as a description and a source. What the script does when it is run stays as it is."""
    for place, original in enumerate(_nodes(ast.parse(source))):
        for number in range(len(list(_changes(original)))):
            tree = ast.parse(source)
            node = _nodes(tree)[place]
            before = ast.unparse(node).partition("\n")[0]
            field, value = list(_changes(node))[number]
            setattr(node, field, value)
            after = " ".join(ast.unparse(node).split())
            yield f"line {node.lineno}: {before[:50]} -> {after[:70]}", ast.unparse(tree)


def is_main_guard(statement):
    return isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)


def is_init(statement):
    return ast.unparse(statement).startswith("flightreel.init(")


def _nodes(tree):
    statements = [each for each in tree.body[1:] if not is_main_guard(each) and not is_init(each)]
    return [node for statement in statements for node in ast.walk(statement)]


def _changes(node):
    match node:
        case ast.Constant(value=bool() as value):
            yield "value", not value
        case ast.Constant(value=int() as value):
            yield "value", value + 1
            yield "value", 0 if value else -1
        case ast.Constant(value=str() as value):
            yield "value", value + "x"
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign() if type(node.op) in _SWAPS:
            yield "op", _SWAPS[type(node.op)]()
        case ast.Compare() if type(node.ops[0]) in _SWAPS:
            yield "ops", [_SWAPS[type(node.ops[0])](), *node.ops[1:]]
        case ast.If() | ast.IfExp():
            yield "test", ast.UnaryOp(ast.Not(), node.test)
        case ast.Return(value=ast.expr()):
            yield "value", ast.Constant(None)
        case ast.Expr(value=ast.Call()):
            yield "value", ast.Constant(None)
        case ast.FunctionDef():
            yield "body", [*ast.parse("int('broken')").body, *node.body]
            yield "body", [*node.body[:-1], *ast.parse("unused = 1").body, node.body[-1]]
