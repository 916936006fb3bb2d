//! Runs a parsed template.

use crate::env::Env;
use crate::error::{Error, Fault};
use crate::format;
use crate::functions::{self, Function};
use crate::limits::{self, Limit};
use crate::syntax::{
    Command, Constant, Definition, Node, Operand, Pipeline, Position, Program, Target, Term,
};
use crate::value::{MapKind, Origin, Value};

#[derive(Clone, Default)]
pub(crate) struct Traced {
    pub value: Value,
    pub origin: Origin,
}

/// What an action printed.
pub(crate) struct Printed<'a> {
    pub segment: usize,
    pub text: &'a str,
    pub origin: Origin,
    /// The action calls `indent` or `nindent`.
    pub indents: bool,
}

pub(crate) trait Output {
    /// Text from between actions.
    fn text(&mut self, segment: usize, text: &str) -> Result<(), Fault>;
    fn printed(&mut self, printed: Printed) -> Result<(), Fault>;
}

impl Output for String {
    fn text(&mut self, _: usize, text: &str) -> Result<(), Fault> {
        limits::check_text(self.len() + text.len())?;
        self.push_str(text);
        Ok(())
    }

    fn printed(&mut self, printed: Printed) -> Result<(), Fault> {
        self.text(printed.segment, printed.text)
    }
}

pub(crate) fn run(
    program: &Program,
    context: Traced,
    env: &Env,
    output: &mut dyn Output,
) -> Result<(), Error> {
    env.note_origin(context.origin);
    let mut machine = Machine {
        program,
        env,
        output,
        variables: Vec::new(),
        depth: 0,
        position: Position::default(),
    };
    machine
        .definition(&program.main, context)
        .map_err(|fault| machine.position.error(&program.segments, fault))
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

struct Machine<'a> {
    program: &'a Program,
    env: &'a Env<'a>,
    output: &'a mut dyn Output,
    variables: Vec<Traced>,
    depth: usize,
    /// Where a fault is reported.
    position: Position,
}

impl Machine<'_> {
    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        if self.depth == limits::CALL_DEPTH {
            return Err(Limit::CallDepth.into());
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    fn definition(&mut self, definition: &Definition, dot: Traced) -> Result<(), Fault> {
        self.env.budget.elements(definition.slots)?;
        let mut variables = vec![Traced::default(); definition.slots];
        variables[0] = dot.clone();
        let outer = std::mem::replace(&mut self.variables, variables);
        self.block(&definition.body, &dot)?;
        self.variables = outer;
        Ok(())
    }

    fn block(&mut self, nodes: &[Node], dot: &Traced) -> Result<Flow, Fault> {
        self.env.budget.steps(1)?;
        self.nested(|machine| {
            for node in nodes {
                let flow = machine.node(node, dot)?;
                if flow != Flow::Next {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    fn node(&mut self, node: &Node, dot: &Traced) -> Result<Flow, Fault> {
        match node {
            Node::Text { segment, range } => {
                self.output.text(
                    *segment,
                    &self.program.segments[*segment].text[range.clone()],
                )?;
            }
            Node::Action { pipeline, indents } => {
                let result = self.pipeline(pipeline, dot)?;
                if pipeline.targets.is_empty() {
                    self.print(pipeline.position, &result, *indents)?;
                }
            }
            Node::Branch {
                arms,
                sets_dot,
                otherwise,
            } => {
                for (condition, body) in arms {
                    let result = self.pipeline(condition, dot)?;
                    if result.value.is_true() {
                        return self.block(body, if *sets_dot { &result } else { dot });
                    }
                }
                return self.block(otherwise, dot);
            }
            Node::Range {
                pipeline,
                body,
                otherwise,
            } => {
                if !self.range(pipeline, body, dot)? {
                    return self.block(otherwise, dot);
                }
            }
            Node::Template {
                position,
                name,
                argument,
            } => {
                let argument = argument
                    .as_ref()
                    .map(|argument| self.pipeline(argument, dot))
                    .transpose()?;
                self.position = *position;
                let definition = self.program.definitions.get(name);
                let definition = definition
                    .ok_or_else(|| Fault::Usage(format!("no template is named {name:?}")))?;
                self.definition(definition, argument.unwrap_or_default())?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn print(&mut self, position: Position, result: &Traced, indents: bool) -> Result<(), Fault> {
        self.position = position;
        let formatted;
        let text = match &result.value {
            Value::Missing | Value::Nil => "<no value>",
            Value::Str(text) => &**text,
            other => {
                formatted = format::display(other, &self.env.budget)?;
                &formatted
            }
        };
        let origin = self.origin_of(result);
        self.output.printed(Printed {
            segment: position.segment,
            text,
            origin,
            indents,
        })
    }

    /// Returns whether there was anything to range over.
    fn range(&mut self, pipeline: &Pipeline, body: &[Node], dot: &Traced) -> Result<bool, Fault> {
        let collection = self.pipeline(pipeline, dot)?;
        let origin = self.origin_of(&collection);
        self.position = pipeline.position;
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &collection.value {
            Value::Missing | Value::Nil => return Ok(false),
            Value::List(list) => Box::new(
                list.iter()
                    .enumerate()
                    .map(|(index, item)| (index.into(), item.clone())),
            ),
            Value::Map(map) => {
                // A copy, since the body may change the map.
                self.env.budget.elements(map.entries().len())?;
                Box::new(
                    map.entries()
                        .clone()
                        .into_iter()
                        .map(|(key, value)| (Value::Str(key), value)),
                )
            }
            Value::Int(_) if pipeline.targets.len() > 1 => {
                return Err(Fault::usage("a range over an integer sets one variable"));
            }
            Value::Int(count) => Box::new((0..*count).map(|index| (Value::Nil, index.into()))),
            other => {
                return Err(Fault::Usage(format!(
                    "cannot range over {}",
                    other.describe()
                )));
            }
        };
        let mut ran = false;
        for (key, value) in entries {
            ran = true;
            let element = Traced { value, origin };
            if let [first, _] = &pipeline.targets[..] {
                self.assign(first, Traced { value: key, origin })?;
            }
            if let Some(last) = pipeline.targets.last() {
                self.assign(last, element.clone())?;
            }
            if self.block(body, &element)? == Flow::Break {
                break;
            }
        }
        Ok(ran)
    }

    fn assign(&mut self, target: &Target, value: Traced) -> Result<(), Fault> {
        match target {
            Target::Slot(slot) => self.variables[*slot] = value,
            Target::Undeclared(name) => {
                return Err(Fault::Usage(format!(
                    "the variable {name} is not declared; use := first"
                )));
            }
        }
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Traced) -> Result<Traced, Fault> {
        let mut piped = None;
        for Command { head, arguments } in &pipeline.commands {
            if matches!(head.term, Term::Constant(Constant::Nil, _)) {
                self.position = head.position;
                return Err(Fault::usage("nil is not a command"));
            }
            let mut result = self.operand(head, arguments, piped, dot)?;
            if result.value.is_nil() {
                result.value = Value::Missing;
            }
            piped = Some(result);
        }
        let result = piped.unwrap_or_default();
        for target in &pipeline.targets {
            self.assign(target, result.clone())?;
        }
        Ok(result)
    }

    /// The arguments go to the last field if there is one, which must then be a method.
    fn operand(
        &mut self,
        operand: &Operand,
        arguments: &[Operand],
        mut piped: Option<Traced>,
        dot: &Traced,
    ) -> Result<Traced, Fault> {
        self.position = operand.position;
        self.env.budget.steps(1 + operand.fields.len())?;
        let has_arguments = !arguments.is_empty() || piped.is_some();
        let mut current = match &operand.term {
            Term::Function(function) if operand.fields.is_empty() => {
                return self.call(function, None, arguments, piped, dot);
            }
            _ if has_arguments && operand.fields.is_empty() => {
                return Err(Fault::usage("only a function takes arguments"));
            }
            Term::Function(function) => self.call(function, None, &[], None, dot)?,
            Term::Dot => dot.clone(),
            Term::Variable(slot) => self.variables[*slot].clone(),
            Term::Group(pipeline) => self.nested(|machine| machine.pipeline(pipeline, dot))?,
            Term::Constant(constant, origin) => {
                self.env.note_origin(*origin);
                Traced {
                    value: constant.into(),
                    origin: *origin,
                }
            }
        };
        self.position = operand.position;
        for (index, name) in operand.fields.iter().enumerate() {
            let last = index + 1 == operand.fields.len();
            current = match functions::method(&current.value, name) {
                Some(method) if last => {
                    self.call(method, Some(current), arguments, piped.take(), dot)?
                }
                Some(method) => self.call(method, Some(current), &[], None, dot)?,
                None if last && has_arguments && !matches!(current.value, Value::Missing) => {
                    return Err(Fault::Usage(format!(
                        ".{name} is not a method, so it takes no arguments"
                    )));
                }
                None => Traced {
                    value: field(&current.value, name)?,
                    origin: self.origin_of(&current),
                },
            };
        }
        Ok(current)
    }

    fn call(
        &mut self,
        function: &Function,
        receiver: Option<Traced>,
        arguments: &[Operand],
        piped: Option<Traced>,
        dot: &Traced,
    ) -> Result<Traced, Fault> {
        let position = self.position;
        let mut inputs = Vec::from_iter(receiver);
        for argument in arguments {
            let input = self.operand(argument, &[], None, dot)?;
            if function.stops_at == Some(input.value.is_true()) {
                return Ok(input);
            }
            inputs.push(input);
        }
        inputs.extend(piped);
        self.position = position;
        let origin = inputs
            .iter()
            .map(|input| self.origin_of(input))
            .max()
            .unwrap_or_default();
        let as_argument = |input: Traced| {
            if input.value.is_nil() {
                Value::Nil
            } else {
                input.value
            }
        };
        let values: Vec<Value> = inputs.into_iter().map(as_argument).collect();
        function.call(&values, origin, self.env)
    }

    fn origin_of(&self, traced: &Traced) -> Origin {
        if traced.value.is_container() {
            traced.origin.max(self.env.stored_origin())
        } else {
            traced.origin
        }
    }
}

fn field(value: &Value, name: &str) -> Result<Value, Fault> {
    match value {
        Value::Missing => Ok(Value::Missing),
        Value::Map(map) => match map.get(name) {
            None if map.kind() == MapKind::Context => Err(Fault::Usage(absent_variable(name))),
            found => Ok(found.unwrap_or_default()),
        },
        Value::Nil => Err(Fault::Usage(format!("null has no field .{name}"))),
        other => Err(Fault::Usage(format!(
            "{} has no field .{name}",
            other.describe()
        ))),
    }
}

fn absent_variable(name: &str) -> String {
    let need = match name {
        "ObjectNamespace" => ": it needs an object template with a literal or selected namespace",
        "ObjectName" | "Object" => ": it needs an object template with a literal or selected name",
        _ => "",
    };
    format!(".{name} is not available here{need}")
}

impl From<&Constant> for Value {
    fn from(constant: &Constant) -> Self {
        match constant {
            Constant::Nil => Self::Nil,
            Constant::Bool(value) => Self::Bool(*value),
            Constant::Int(number) => Self::Int(*number),
            Constant::Float(number) => Self::Float(*number),
            Constant::Str(text) => Self::Str(text.clone()),
        }
    }
}

#[cfg(test)]
mod tests;
