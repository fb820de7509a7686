//! Values that are not streams, and the operators on them.

use std::sync::Arc;

use super::clock::Ms;
use super::lattice::Width;

/// A label or string, by its place in the program's list of them. Equal text has equal symbols.
pub type Symbol = usize;

/// Lists are not compared, so none equals another, and nested ones cost nothing to search past.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(one), Self::Number(other)) => one == other,
            (Self::Bool(one), Self::Bool(other)) => one == other,
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::Point(one), Self::Point(other)) | (Self::TimeOfDay(one), Self::TimeOfDay(other)) => one == other,
            (Self::Width(one), Self::Width(other)) => one == other,
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Value {
    Number(f64),
    Bool(bool),
    Text(Symbol),
    Point(Ms),
    TimeOfDay(Ms),
    Width(Width),
    List(Arc<[Value]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Number,
    Bool,
    Text,
    Point,
    TimeOfDay,
    Width,
    List,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Bool => "a condition",
            Self::Text => "a label",
            Self::Point => "an instant",
            Self::TimeOfDay => "a time of day",
            Self::Width => "a width",
            Self::List => "a list",
        }
    }

    pub fn example(self) -> &'static str {
        match self {
            Self::Number => "write a number, or read one from a point, as in `dayNo(d)`",
            Self::Bool => "write a comparison, such as `dayNo(d) == 1`",
            Self::Text => "write a label such as `Mon`, or text in double quotes",
            Self::Point => "write a date such as 2027-01-04 or 2027-01-04T09:00",
            Self::TimeOfDay => "write a time without a date, such as T09:00",
            Self::Width => "write a width such as 1d, 90m or 1h30m",
            Self::List => "write a list such as [1, 2, 3]",
        }
    }

    pub fn instead_of(self, wanted: Self) -> Refusal {
        (format!("expected {}, found {}", wanted.noun(), self.noun()), wanted.example())
    }
}

/// What is wrong and how to mend it, for the caller to place.
pub type Refusal = (String, &'static str);

impl Value {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Number(_) => Kind::Number,
            Self::Bool(_) => Kind::Bool,
            Self::Text(_) => Kind::Text,
            Self::Point(_) => Kind::Point,
            Self::TimeOfDay(_) => Kind::TimeOfDay,
            Self::Width(_) => Kind::Width,
            Self::List(_) => Kind::List,
        }
    }

    /// As a label in a report or in supplied data.
    pub fn text(&self, symbols: &[String]) -> String {
        match self {
            Self::Text(symbol) => symbols[*symbol].clone(),
            Self::Number(number) => number.to_string(),
            Self::Bool(truth) => truth.to_string(),
            Self::Point(at) => crate::time::utc_text(super::clock::instant(*at)),
            other => other.kind().noun().to_owned(),
        }
    }

    pub fn whole(&self) -> Result<i64, Refusal> {
        const LARGEST: f64 = 1e12;
        match *self {
            Self::Number(number) if number.abs() > LARGEST => {
                Err((format!("{number:e} is too large"), "stay within 10^12"))
            }
            Self::Number(number) if number.fract() == 0.0 => Ok(number as i64),
            Self::Number(number) => {
                Err((format!("{number} is not a whole number"), "drop the fraction, or divide with `div`"))
            }
            _ => Err(self.kind().instead_of(Kind::Number)),
        }
    }

    pub fn count(&self) -> Result<i64, Refusal> {
        let count = self.whole()?;
        if count < 1 {
            Err((format!("this must be 1 or more, and is {count}"), "counting starts at 1"))
        } else {
            Ok(count)
        }
    }

    pub fn items(&self) -> Result<&Arc<[Self]>, Refusal> {
        match self {
            Self::List(items) => Ok(items),
            _ => Err(self.kind().instead_of(Kind::List)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Mod,
    Div,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    /// `list[index]`
    Item,
    /// The place of a label in a list, from 1.
    Position,
    /// Equality that lets the kinds differ, for the labels of window instances.
    Same,
}

impl Operator {
    /// The kind of the result, if the operands fit. `None` stands for a kind known only when evaluating.
    pub fn check(self, left: Option<Kind>, right: Option<Kind>) -> Result<Option<Kind>, Refusal> {
        let need = |found: Option<Kind>, wanted| {
            found.filter(|&kind| kind != wanted).map_or(Ok(()), |kind| Err(kind.instead_of(wanted)))
        };
        match self {
            Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Mod | Self::Div => {
                if [left, right].contains(&Some(Kind::Point)) {
                    return Err((
                        "instants have no arithmetic".into(),
                        "move points with `shift`, or read a number with `epochOrdinal(day, d)`",
                    ));
                }
                need(left, Kind::Number).and(need(right, Kind::Number)).map(|()| Some(Kind::Number))
            }
            Self::In => need(right, Kind::List).map(|()| Some(Kind::Bool)),
            Self::Item => need(left, Kind::List).and(need(right, Kind::Number)).map(|()| None),
            Self::Position => Ok(Some(Kind::Number)),
            Self::Same => Ok(Some(Kind::Bool)),
            Self::Equal | Self::Unequal | Self::Less | Self::AtMost | Self::Greater | Self::AtLeast => {
                if let Some((left, right)) = left.zip(right).filter(|(left, right)| left != right) {
                    return Err((format!("cannot compare {} with {}", left.noun(), right.noun()), left.example()));
                }
                match left.or(right) {
                    Some(Kind::List) => Err(("lists cannot be compared".into(), "test for one item with `in`")),
                    Some(kind)
                        if !matches!(kind, Kind::Number | Kind::Point)
                            && !matches!(self, Self::Equal | Self::Unequal) =>
                    {
                        Err((
                            format!("{} has no order", kind.noun()),
                            "only numbers and instants have one; `labelOrdinal` numbers a label",
                        ))
                    }
                    _ => Ok(Some(Kind::Bool)),
                }
            }
        }
    }

    /// The evaluation steps that searching a list takes.
    #[inline]
    pub fn cost(self, left: &Value, right: &Value) -> i64 {
        match (self, left, right) {
            (Self::In, _, Value::List(items)) | (Self::Position, Value::List(items), _) => items.len() as i64 / 2,
            _ => 0,
        }
    }

    #[inline]
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value, Refusal> {
        match (self, left, right) {
            (Self::Same, ..) => return Ok(Value::Bool(left == right)),
            (Self::Position, Value::List(items), _) => {
                let place = items.iter().position(|item| item == right);
                let place = place
                    .ok_or(("this label is not in the declared list".to_owned(), "use one of the list's labels"))?;
                return Ok(Value::Number((place + 1) as f64));
            }
            (Self::In, _, Value::List(items)) => {
                if let Some(other) = items.first().filter(|_| items.iter().all(|item| item.kind() != left.kind())) {
                    Self::Equal.check(Some(left.kind()), Some(other.kind()))?;
                }
                return Ok(Value::Bool(items.contains(left)));
            }
            (Self::Item, Value::List(items), _) => {
                let index = right.whole()?;
                let item = usize::try_from(index).ok().and_then(|index| items.get(index)).cloned();
                return item.ok_or_else(|| {
                    (format!("a list of {} has no item {index}", items.len()), "items are numbered from 0")
                });
            }
            (Self::In | Self::Item, ..) => {}
            (_, Value::Number(left), Value::Number(right)) => return self.on_numbers(*left, *right),
            (Self::Equal, Value::Text(left), Value::Text(right)) => return Ok(Value::Bool(left == right)),
            _ => {}
        }
        self.check(Some(left.kind()), Some(right.kind()))?;
        match (left, right) {
            (Value::Point(left), Value::Point(right)) => self.on_numbers(*left as f64, *right as f64),
            _ => Ok(Value::Bool((left == right) == (self == Self::Equal))),
        }
    }

    fn on_numbers(self, left: f64, right: f64) -> Result<Value, Refusal> {
        let number = match self {
            Self::Divide | Self::Mod | Self::Div if right == 0.0 => {
                return Err(("division by zero".into(), "guard the division with `?:`"));
            }
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Div => (left / right).floor(),
            Self::Mod => left - right * (left / right).floor(),
            Self::Less => return Ok(Value::Bool(left < right)),
            Self::AtMost => return Ok(Value::Bool(left <= right)),
            Self::Greater => return Ok(Value::Bool(left > right)),
            Self::AtLeast => return Ok(Value::Bool(left >= right)),
            _ => return Ok(Value::Bool((left == right) == (self == Self::Equal))),
        };
        if number.is_finite() {
            Ok(Value::Number(number))
        } else {
            Err(("the result is too large".into(), "use smaller numbers"))
        }
    }
}
