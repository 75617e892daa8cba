//! What works on every resource, from its description: list, show, create, update, delete and tags.

mod filter;
mod list;
mod page;
mod render;
mod selection;
mod tags;
mod write;

use baryon_rules::Editable;
pub use render::Columns;
pub use selection::{Selection, filter_objects};
pub use write::create_one;

use crate::describe::{Operation, Resource, SHORT_WORK};
use crate::http::{Call, Method, Reply, Result, Routes};

impl Routes {
    pub fn collection<R: Editable>(&mut self, resource: &'static Resource<R>) {
        self.read_rules.insert(resource.name, resource.look_up_read_rules(&self.policy));
        let all = resource.path;
        let one = &format!("{all}/{}", if resource.enclosing().is_some() { "{child}" } else { "{id}" });
        let own = one.clone();
        self.descriptions.push(Box::new(move |document| document.add_collection(resource, &own)));
        self.short(Method::GET, all, move |call| list::list(resource, call));
        self.short(Method::GET, one, move |call| show(resource, call));
        for operation in resource.operations {
            match operation {
                Operation::Create => self.short(Method::POST, all, move |call| write::create(resource, call)),
                Operation::Update => self.short(Method::PUT, one, move |call| write::update(resource, call)),
                Operation::Delete => {
                    self.short(Method::DELETE, one, move |call| write::delete(resource, call))
                }
            }
        }
        if resource.attribute("tags").is_some() {
            tags::register(self, resource, one);
            // Neutron also has the tags of a service's resource without that service's prefix.
            one.strip_prefix("/qos").into_iter().for_each(|short| tags::register(self, resource, short));
        }
    }
}

async fn show<R: Editable>(resource: &'static Resource<R>, mut call: Call) -> Result<Reply> {
    let mut record = resource.named_by(&call)?;
    if resource.weight(&call, &record) > SHORT_WORK {
        drop(record);
        call.begin_long_read().await;
        record = resource.named_by(&call)?;
    }
    Ok(resource.reply(&call, &record))
}
