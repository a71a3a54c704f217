package lang

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/weirflow/weir/structs/limits"
)

// program is a compiled expression, tied to the Evaluator that it was compiled for.
type program struct {
	code       *vm.Program
	cost       cost // the fixed cost of one run; its hooks charge the rest
	references []Reference
}

// compile parses an expression and rewrites its tree before expr compiles it. expr has no way
// to count work or to fetch variables on demand, so each variable, call, loop body and operand
// that may be large is routed through a hook: a function that calls back into e.
func compile(expression string, e *Evaluator) (*program, error) {
	if strings.TrimSpace(expression) == "" {
		return nil, errors.New("the expression is empty")
	}
	if err := limits.ParameterBytes.Check("the expression", len(expression)); err != nil {
		return nil, err
	}
	config := conf.CreateNew()
	config.MaxNodes = uint(limits.ExpressionNodes.Max)
	tree, err := parser.ParseWithConfig(expression, config)
	if err != nil {
		return nil, syntaxError(err)
	}
	r := rewriter{e: e, config: config}
	tree.Node = r.rewrite(tree.Node)
	if r.err != nil {
		return nil, r.err
	}
	code, err := compiler.Compile(tree, config)
	if err != nil {
		message, _, _ := strings.Cut(err.Error(), "\n") // a stack trace follows
		return nil, errors.New(message)
	}
	return &program{code: code, cost: r.cost.plus(readCost(len(expression))), references: r.references}, nil
}

func syntaxError(err error) error {
	located, ok := errors.AsType[*file.Error](err)
	switch {
	case !ok:
		return err
	case strings.Contains(located.Message, "exceeds maximum allowed"):
		return &limits.ExceededError{Limit: limits.ExpressionNodes, What: "the expression's size or nesting"}
	case located.Line > 1:
		return fmt.Errorf("%w at line %d, column %d", withoutSnippet(err), located.Line, located.Column+1)
	}
	return fmt.Errorf("%w at column %d", withoutSnippet(err), located.Column+1)
}

// withoutSnippet drops the excerpt of the source that expr adds to its errors.
func withoutSnippet(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(excerpt(located.Message))
	}
	return err
}

// hook is a function that the rewritten expression calls to get back into the Evaluator.
type hook = func(args ...any) (any, error)

// rewriter adds the hooks to a tree, and on the way collects its references and faults.
type rewriter struct {
	e          *Evaluator
	config     *conf.Config
	bound      []string // the names that let has bound here
	tested     []string // the variables whose presence a condition has tested here
	references []Reference
	cost       cost // the cost of the nodes seen so far in the innermost loop body
	err        error
}

// fail keeps the first error.
func (r *rewriter) fail(err error) { r.err = cmp.Or(r.err, err) }

// addHook registers f under a unique name, and returns a node that calls it with args.
func (r *rewriter) addHook(name string, f hook, args ...ast.Node) ast.Node {
	name += "#" + strconv.Itoa(len(r.config.Functions))
	r.config.Functions[name] = &builtin.Function{Name: name, Func: f}
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args}
}

// metered returns a node with the same value, which also charges for that value.
func (r *rewriter) metered(node ast.Node, charge func(*budget, any) error) ast.Node {
	switch node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.NilNode:
		return node
	}
	e := r.e
	return r.addHook("meter", func(args ...any) (any, error) { return args[0], charge(&e.budget, args[0]) }, node)
}

func (r *rewriter) rewriteAll(nodes []ast.Node) []ast.Node {
	for i, node := range nodes {
		nodes[i] = r.rewrite(node)
	}
	return nodes
}

func (r *rewriter) rewrite(node ast.Node) ast.Node {
	if node == nil {
		return nil
	}
	r.cost.operations++
	if path, optional := r.path(node); path != nil {
		return r.rewriteVariable(path, optional)
	}
	switch n := node.(type) {
	case *ast.UnaryNode:
		n.Node = r.rewrite(n.Node)
	case *ast.BinaryNode:
		return r.rewriteBinary(n)
	case *ast.ChainNode:
		n.Node = r.rewrite(n.Node)
	case *ast.MemberNode:
		n.Node, n.Property = r.rewrite(n.Node), r.metered(r.rewrite(n.Property), chargeRead)
	case *ast.SliceNode:
		n.Node, n.From, n.To = r.rewrite(n.Node), r.rewrite(n.From), r.rewrite(n.To)
	case *ast.CallNode:
		return r.rewriteCall(n)
	case *ast.BuiltinNode:
		if i, ok := builtin.Index[n.Name]; ok && builtin.Builtins[i].Predicate {
			return r.rewriteLoop(n)
		}
		return r.rewriteFunction(n.Name, n.Arguments)
	case *ast.PredicateNode:
		n.Node = r.rewrite(n.Node)
	case *ast.VariableDeclaratorNode:
		n.Value = r.rewrite(n.Value)
		r.bound = append(r.bound, n.Name)
		n.Expr = r.rewrite(n.Expr)
		r.bound = r.bound[:len(r.bound)-1]
	case *ast.SequenceNode:
		r.rewriteAll(n.Nodes)
	case *ast.ConditionalNode:
		outside := len(r.tested)
		n.Cond, n.Exp1, n.Exp2 = r.rewrite(n.Cond), r.rewrite(n.Exp1), r.rewrite(n.Exp2)
		r.tested = r.tested[:outside]
	case *ast.ArrayNode:
		r.cost.bytes += float64(len(n.Nodes)+2) * elementBytes
		r.rewriteAll(n.Nodes)
	case *ast.MapNode:
		r.cost.bytes += mapBytes + float64(len(n.Pairs))*entryBytes
		r.rewriteAll(n.Pairs)
	case *ast.PairNode:
		n.Key, n.Value = r.metered(r.rewrite(n.Key), chargeRead), r.rewrite(n.Value)
	}
	return node
}

// path returns the members of node, root first, if node is a variable of the scope.
func (r *rewriter) path(node ast.Node) (path []ast.Node, optional bool) {
	for {
		switch n := node.(type) {
		case *ast.ChainNode:
			node = n.Node
		case *ast.MemberNode:
			path = append(path, n.Property)
			optional = optional || n.Optional
			node = n.Node
		case *ast.IdentifierNode:
			if slices.Contains(r.bound, n.Value) {
				return nil, false
			}
			path = append(path, &ast.StringNode{Value: n.Value})
			slices.Reverse(path)
			return path, optional
		default:
			return nil, false
		}
	}
}

// rewriteVariable records a reference to a variable, and returns a hook that reads it from the Scope.
func (r *rewriter) rewriteVariable(path []ast.Node, optional bool) ast.Node {
	reference := referenceTo(path)
	switch root, _, _ := strings.Cut(reference.Name, "."); root {
	case "": // a tag gives the name, so there is no reference to list
	case "sprig":
		r.fail(fmt.Errorf("%s is not called: write sprig.name(arguments)", excerpt(reference.Name)))
	case "$env":
		r.fail(errors.New("$env is not available: name the variable itself"))
	default:
		reference.Optional = optional || slices.ContainsFunc(r.tested, func(name string) bool {
			return reference.Name == name || isBelow(reference.Name, name)
		})
		r.references = append(r.references, reference)
	}
	for i, member := range r.rewriteAll(path) {
		path[i] = r.metered(member, chargeRead)
	}
	return r.addHook("variable", r.e.readVariable, path...)
}

// rewriteGuarded rewrites an operand that may be nil without harm, such as the left side of ??.
func (r *rewriter) rewriteGuarded(node ast.Node) ast.Node {
	if path, _ := r.path(node); path != nil {
		return r.rewriteVariable(path, true)
	}
	if n, ok := node.(*ast.BinaryNode); ok && n.Operator == "??" {
		r.cost.operations++
		n.Left, n.Right = r.rewriteGuarded(n.Left), r.rewriteGuarded(n.Right)
		return n
	}
	return r.rewrite(node)
}

// rewriteTested rewrites x in `x != nil` or `key in x`. Such a test also guards later uses of the variable, up to the end of the
// enclosing conditional.
func (r *rewriter) rewriteTested(node, key ast.Node) ast.Node {
	if path, _ := r.path(node); path != nil {
		r.tested = append(r.tested, referenceTo(append(path, key)).Name)
	}
	return r.rewriteGuarded(node)
}

func (r *rewriter) rewriteBinary(n *ast.BinaryNode) ast.Node {
	_, withNil := n.Right.(*ast.NilNode)
	switch op := n.Operator; {
	case op == ".." || op == "matches":
		return r.rewriteFunction(op, []ast.Node{n.Left, n.Right})
	case op == "??":
		n.Left, n.Right = r.rewriteGuarded(n.Left), r.rewrite(n.Right)
	case op == "&&" || op == "||" || op == "and" || op == "or":
		n.Left, n.Right = r.rewrite(n.Left), r.rewrite(n.Right)
	case op == "in":
		key := n.Left
		n.Left, n.Right = r.metered(r.rewrite(key), chargeRead), r.metered(r.rewriteTested(n.Right, key), chargeSearch)
	case withNil && (op == "==" || op == "!="):
		n.Left = r.rewriteTested(n.Left, nil)
	case op == "+":
		n.Left, n.Right = r.metered(r.rewrite(n.Left), chargeCopy), r.metered(r.rewrite(n.Right), chargeCopy)
	default:
		n.Left, n.Right = r.metered(r.rewrite(n.Left), chargeRead), r.metered(r.rewrite(n.Right), chargeRead)
	}
	return n
}

// rewriteLoop rewrites map, filter, reduce and their like so that each round charges for its body.
func (r *rewriter) rewriteLoop(n *ast.BuiltinNode) ast.Node {
	if len(n.Arguments) == 1 {
		n.Arguments[0] = r.metered(r.rewrite(n.Arguments[0]), chargeRead)
		return n
	}
	for i, argument := range n.Arguments {
		body, ok := argument.(*ast.PredicateNode)
		if !ok {
			n.Arguments[i] = r.rewrite(argument)
			continue
		}
		outside := r.cost
		r.cost = loopCost(n.Name)
		body.Node = r.rewrite(body.Node)
		if n.Name == "groupBy" || n.Name == "sortBy" {
			body.Node = r.metered(body.Node, chargeRead)
		}
		e, round := r.e, r.cost
		body.Node = r.addHook("round", func(args ...any) (any, error) { return args[0], e.spend(round) }, body.Node)
		r.cost = outside
	}
	return n
}

func (r *rewriter) rewriteCall(n *ast.CallNode) ast.Node {
	switch callee := n.Callee.(type) {
	case *ast.IdentifierNode:
		return r.rewriteFunction(callee.Value, n.Arguments)
	case *ast.MemberNode:
		name, ok := callee.Property.(*ast.StringNode)
		if !ok {
			break
		}
		if root, ok := callee.Node.(*ast.IdentifierNode); ok && root.Value == "sprig" {
			return r.rewriteFunction("sprig."+name.Value, n.Arguments)
		}
		if path, _ := r.path(callee.Node); path != nil {
			// Variables are strings and have no methods, so this is a misspelt function.
			return r.rewriteFunction(referenceTo(append(path, name)).Name, n.Arguments)
		}
		return r.invoke(method(name.Value, callee.Optional), append([]ast.Node{callee.Node}, n.Arguments...))
	}
	r.fail(errors.New("only a function or a method can be called, by its name"))
	return n
}

func (r *rewriter) rewriteFunction(name string, args []ast.Node) ast.Node {
	if name == "" || strings.Contains(name, placeholder) {
		return &ast.ArrayNode{Nodes: r.rewriteAll(args)} // a tag gives the name, so this is only being checked
	}
	f, err := findFunction(name, len(args))
	if err != nil {
		r.fail(err)
		return &ast.NilNode{}
	}
	return r.invoke(f, args)
}

func (r *rewriter) invoke(f *function, args []ast.Node) ast.Node {
	e := r.e
	return r.addHook(f.name, func(args ...any) (any, error) { return e.call(f, args) }, r.rewriteAll(args)...)
}
