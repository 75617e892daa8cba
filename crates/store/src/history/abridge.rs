//! Makes the two sides of a change take as much room as the change does, however large its record is.

use std::collections::HashSet;

use serde_json::Value;

/// Leaves in each list the items that the other side's lacks.
pub fn drop_common_items(before: &mut Value, after: &mut Value) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            for (name, old) in before {
                after.get_mut(name).into_iter().for_each(|new| drop_common_items(old, new));
            }
        }
        (Value::Array(before), Value::Array(after)) if before == after => {
            (*before, *after) = Default::default()
        }
        (Value::Array(before), Value::Array(after)) => {
            let only_in = |one: &[Value], other: &[Value]| {
                let other = HashSet::<&Value>::from_iter(other);
                one.iter().filter(|item| !other.contains(item)).cloned().collect()
            };
            (*before, *after) = (only_in(before, after), only_in(after, before));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_items_that_came_or_went_stay() {
        let mut before = json!({"meta": {"name": "a", "tags": ["x"]}, "addresses": [1, 2, 3]});
        let mut after = json!({"meta": {"name": "b", "tags": ["x"]}, "addresses": [2, 3, 4]});
        drop_common_items(&mut before, &mut after);
        assert_eq!(before, json!({"meta": {"name": "a", "tags": []}, "addresses": [1]}));
        assert_eq!(after, json!({"meta": {"name": "b", "tags": []}, "addresses": [4]}));
    }
}
