//! What works on every resource, from its description: list, show, create, update, delete and tags.

mod filter;
mod list;
mod page;
mod render;
mod tags;
mod write;

use baryon_rules::Editable;
pub use filter::filter_objects;
pub use render::Columns;
pub use write::create_one;

use crate::describe::{Operation, Resource};
use crate::http::{Call, Reply, Result, Routes};

impl Routes {
    pub fn collection<R: Editable>(&mut self, resource: &'static Resource<R>) {
        self.read_rules.insert(resource.name, resource.look_up_read_rules(&self.policy));
        let all = resource.path;
        let one = &format!("{all}/{}", if resource.enclosing().is_some() { "{child}" } else { "{id}" });
        let own = one.clone();
        self.descriptions.push(Box::new(move |document| document.add_collection(resource, &own)));
        self.get(all, move |call| list::list(resource, call));
        self.get(one, move |call| show(resource, call));
        for operation in resource.operations {
            match operation {
                Operation::Create => self.post(all, move |call| write::create(resource, call)),
                Operation::Update => self.put(one, move |call| write::update(resource, call)),
                Operation::Delete => self.delete(one, move |call| write::delete(resource, call)),
            }
        }
        if resource.attribute("tags").is_some() {
            tags::register(self, resource, one);
            // Neutron also has the tags of a service's resource without that service's prefix.
            one.strip_prefix("/qos").into_iter().for_each(|short| tags::register(self, resource, short));
        }
    }
}

async fn show<R: Editable>(resource: &'static Resource<R>, call: Call) -> Result<Reply> {
    Ok(resource.reply(&call, &*resource.named_by(&call)?))
}
