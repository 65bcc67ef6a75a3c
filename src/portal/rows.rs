//! Turns the queries' results into rows. A bad row is kept, with its defect.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::database::Cell;
use crate::model::{ControlPlaneRow, Diagnostic, InstanceId, Kind, Row};

/// More than fits into a Kubernetes object.
const MAX_CELL_BYTES: usize = 2 * 1024 * 1024;

pub fn control_plane(columns: &[String], cells: &[Cell]) -> Option<ControlPlaneRow> {
    let get = |name| {
        let bytes = cells[columns.iter().position(|column| column == name)?]?;
        Some(String::from_utf8_lossy(bytes).trim().to_owned()).filter(|text| !text.is_empty())
    };
    Some(ControlPlaneRow { name: get("name")?.into(), credentials: get("credentials").map(Into::into) })
}

pub struct Builder {
    /// Each column's name, and its place in [`InstanceId::COLUMNS`] if it has one.
    columns: Vec<(Arc<str>, Option<usize>)>,
    /// Thousands of rows share their parameters and plans, so each text is stored once.
    texts: HashSet<Arc<str>>,
    kinds: HashMap<[Arc<str>; 2], Arc<Kind>>,
    rows: Vec<Row>,
}

impl Builder {
    pub fn new(columns: &[String]) -> Self {
        let place = |name: &String| (name.as_str().into(), InstanceId::COLUMNS.iter().position(|id| id == name));
        Self {
            columns: columns.iter().map(place).collect(),
            texts: HashSet::new(),
            kinds: HashMap::new(),
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, cells: &[Cell]) {
        let mut identity: [Arc<str>; 5] = Default::default();
        let (mut others, mut defect) = (Vec::new(), None);
        for ((column, place), cell) in self.columns.iter().zip(cells) {
            match (decode(cell.unwrap_or_default()), place) {
                (Ok(""), _) => {}
                (Ok(text), Some(place)) => identity[*place] = shared(&mut self.texts, text),
                (Ok(text), None) => others.push((column.clone(), shared(&mut self.texts, text))),
                (Err(why), _) => {
                    defect = Some(Diagnostic::new(format!("column {column} {why}")).hint("correct it in the portal"));
                }
            }
        }
        let [control_plane, namespace, name, api_version, kind] = identity;
        let kind = self.kinds.entry([api_version, kind]).or_insert_with_key(|[api, kind]| Kind::new(api, kind).into());
        let id = InstanceId { control_plane, namespace, name, kind: kind.clone() };
        let defect = defect.or_else(|| id.defect()).map(Box::new);
        self.rows.push(Row { id, cells: others.into(), defect });
    }

    pub fn finish(mut self) -> Vec<Arc<Row>> {
        self.rows.sort_unstable_by(|a, b| a.id.identity().cmp(&b.id.identity()));
        for twins in self.rows.chunk_by_mut(|a, b| a.id.identity() == b.id.identity()).filter(|rows| rows.len() > 1) {
            let diagnostic = Diagnostic::new(format!("the portal has {} rows for this one object", twins.len()))
                .hint("remove the extra rows, or the join in queries.instances that repeats them");
            for row in twins {
                row.defect.get_or_insert_with(|| diagnostic.clone().into());
            }
        }
        self.rows.into_iter().map(Arc::new).collect()
    }
}

fn decode(bytes: &[u8]) -> Result<&str, &'static str> {
    if bytes.len() > MAX_CELL_BYTES {
        return Err("is larger than the limit of 2 MiB");
    }
    str::from_utf8(bytes).map(str::trim).map_err(|_| "is not UTF-8 text")
}

fn shared(texts: &mut HashSet<Arc<str>>, text: &str) -> Arc<str> {
    texts.get(text).cloned().unwrap_or_else(|| {
        let text = Arc::<str>::from(text);
        texts.insert(text.clone());
        text
    })
}
