//! Compiles a template, and puts our functions in place of minijinja's own operations.
//!
//! The match in [`Program::compile`] names every instruction. One that stays as it is must take
//! constant time and memory, and must behave as jinja2 does.

use std::collections::{BTreeSet, HashMap, HashSet};

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions};
use minijinja::{Error, Value};

use crate::error::{Result, limit, unsupported};
use crate::methods::is_python_attribute;
use crate::source;

/// Each call of a macro may hold a value under every name.
const MAX_NAMES: usize = 1 << 12;
/// minijinja caches this many filters and tests by number, and looks the others up by name.
const CACHED_FUNCTIONS: usize = 50;
const LOOP_HAS_VARIABLE: u8 = 1;
const LOOP_IS_RECURSIVE: u8 = 2;

pub struct Program<'source> {
    pub instructions: Instructions<'source>,
    pub names_read: BTreeSet<&'source str>,
}

impl<'source> Program<'source> {
    pub fn compile(source: &'source str) -> Result<Self> {
        use Instruction::*;

        let mut generator = CodeGenerator::new("", source);
        generator.compile_stmt(&machinery::parse(source, "", source::syntax())?);
        let (compiled, _) = generator.finish();
        let old: Vec<_> = (0..).map_while(|at| compiled.get(at)).collect();
        check_jumps(&old)?;
        let parameter_stores = parameter_stores(&old)?;
        let names_read: BTreeSet<_> = old.iter().filter_map(|it| name_read(it)).collect();
        let stored =
            old.iter().filter_map(|it| if let StoreLocal(name) = it { Some(*name) } else { None });
        let name_count = stored.chain(names_read.iter().copied()).collect::<HashSet<_>>().len();
        if name_count > MAX_NAMES {
            return Err(limit("has too many variables"));
        }

        let mut numbers = HashMap::new();
        let mut call = |name: &'source str, argument_count: usize| {
            let next = numbers.len();
            let number = *numbers.entry(name).or_insert(next);
            let number = if number < CACHED_FUNCTIONS { number as u8 } else { u8::MAX };
            ApplyFilter(name, Some(argument_count as u16), number)
        };
        let constant = |value: &str| LoadConst(value.into());
        let mut instructions = Instructions::new("", source);
        // Where each old instruction begins among the new ones.
        let mut starts = vec![0];
        for (at, &instruction) in old.iter().enumerate() {
            let same = instruction.clone();
            let new = match *instruction {
                Add => vec![call("(+)", 2)],
                Mul => vec![call("(*)", 2)],
                Rem => vec![call("(%)", 2)],
                Pow => vec![call("(**)", 2)],
                StringConcat => vec![call("(~)", 2)],
                Eq => vec![call("(==)", 2)],
                Ne => vec![call("(!=)", 2)],
                Lt => vec![call("(<)", 2)],
                Lte => vec![call("(<=)", 2)],
                Gt => vec![call("(>)", 2)],
                Gte => vec![call("(>=)", 2)],
                In => vec![call("(in)", 2)],
                // In `a < b < c`, minijinja compares `a` and `b` once we have paid for both.
                CompareAndPreserve(_) => {
                    vec![call("(compared)", 1), Swap, call("(compared)", 1), Swap, same]
                }
                GetItem => vec![call("(item)", 2)],
                Slice => vec![call("(slice)", 4)],
                GetAttr(name) if is_python_attribute(name) => {
                    vec![constant(name), call("(attribute)", 2)]
                }
                SetAttr(name) => vec![constant(name), call("(assign)", 3), DiscardTop],
                BuildMap(pair_count) => vec![call("(dict)", 2 * pair_count)],
                BuildList(_) | BuildTuple(_) => vec![same, call("(keep)", 1)],
                MergeKwargs(_) => vec![same, call("(spread)", 1)],
                UnpackList(_) => vec![call("(list)", 1), same],
                EmitRaw(text) => vec![constant(text), Emit],

                PushLoop(flags)
                    if flags & LOOP_IS_RECURSIVE != 0 && matches!(old[at - 1], BuildList(None)) =>
                {
                    return Err(unsupported("`if` in a recursive loop"));
                }
                // This loop gathers the items for `for ... if`, and our copy pays for their memory.
                PushLoop(flags) if flags & LOOP_HAS_VARIABLE == 0 => vec![call("(list)", 1), same],
                PushLoop(_) | FastRecurse | CallFunction("loop", Some(1)) => {
                    vec![call("(iterable)", 1), same]
                }
                CallFunction(name, Some(count)) => {
                    vec![Lookup(name), call("(call)", usize::from(count) + 1)]
                }
                CallMethod("changed", _) => return Err(unsupported("`loop.changed`")),
                CallMethod("cycle", Some(1)) => return Err(unsupported("`cycle` with no values")),
                CallObject(_) => vec![same, call("(keep)", 1)],
                StoreLocal(_) if parameter_stores.contains(&at) => {
                    vec![call("(parameter)", 1), same]
                }
                BuildMacro(..) => {
                    vec![LoadConst(name_count.into()), call("(closure)", 1), DiscardTop, same]
                }
                // In jinja2, the body of a `set` or `filter` block is a scope.
                BeginCapture(_) => vec![same, PushWith],
                EndCapture => vec![PopFrame, same],
                ApplyFilter(source::NOT_CONSTANT, Some(1), _) => vec![],
                ApplyFilter(name, Some(count), _) => vec![call(name, count.into())],

                // These reach our functions through the environment.
                Emit | PerformTest(..) | CallMethod(..) => vec![same],
                Sub | Div | IntDiv | Neg | Not | IsUndefined | LoadConst(_) | Lookup(_)
                | StoreLocal(_) | GetAttr(_) | BuildKwargs(_) | PushWith | PopFrame
                | Iterate(_) | PushDidNotIterate | PopLoopFrame | Jump(_) | JumpIfFalse(_)
                | JumpIfFalseOrPop(_) | JumpIfTrueOrPop(_) | DupTop | DiscardTop | Swap
                | Return | Enclose(_) | GetClosure => vec![same],
                _ => return Err(unsupported(format!("the operation {instruction:?}"))),
            };
            starts.push(starts[at] + new.len() as u32);
            let line = compiled.get_line(at as u32).unwrap_or(1) as u16;
            for instruction in new {
                instructions.add_with_line(instruction, line);
            }
        }
        for at in 0..starts[old.len()] {
            if let Some(
                Iterate(target)
                | Jump(target)
                | JumpIfFalse(target)
                | JumpIfFalseOrPop(target)
                | JumpIfTrueOrPop(target)
                | BuildMacro(_, target, _),
            ) = instructions.get_mut(at)
            {
                *target = starts[*target as usize];
            }
        }
        Ok(Self { instructions, names_read })
    }
}

fn name_read<'source>(instruction: &Instruction<'source>) -> Option<&'source str> {
    match instruction {
        Instruction::Lookup(name) | Instruction::CallFunction(name, _) => Some(name),
        _ => None,
    }
}

/// Refuses a `break` or `continue` that leaves a scope, since minijinja would not close the scope.
fn check_jumps(instructions: &[&Instruction]) -> Result<()> {
    use Instruction::*;

    let mut depths = vec![0];
    for (at, instruction) in instructions.iter().enumerate() {
        let change = match instruction {
            PushWith | BeginCapture(_) | PushLoop(_) => 1,
            PopFrame | EndCapture | PopLoopFrame => -1,
            _ => 0,
        };
        depths.push(depths[at] + change);
    }
    for (at, instruction) in instructions.iter().enumerate() {
        if matches!(instruction, Jump(target) if *target == 0 || depths[*target as usize] != depths[at])
        {
            return Err(misplaced_jump());
        }
    }
    Ok(())
}

fn misplaced_jump() -> Error {
    unsupported("`break` or `continue` to leave a block other than `if`")
}

/// Returns the positions of the instructions that store the parameters of macros.
fn parameter_stores(instructions: &[&Instruction]) -> Result<HashSet<usize>> {
    use Instruction::*;

    let mut stores = HashSet::new();
    for pair in instructions.windows(2) {
        let [LoadConst(names), BuildMacro(_, start, _)] = pair else { continue };
        let names: HashSet<Value> = names.try_iter()?.collect();
        let wanted_count = stores.len() + names.len();
        for (at, instruction) in instructions.iter().enumerate().skip(*start as usize) {
            match instruction {
                _ if stores.len() == wanted_count => break,
                StoreLocal(_) => _ = stores.insert(at),
                // minijinja stores the last parameter first.
                Lookup(name) if names.contains(&Value::from(*name)) => {
                    return Err(unsupported("a macro's parameter in the default of another"));
                }
                _ => {}
            }
        }
    }
    Ok(stores)
}
