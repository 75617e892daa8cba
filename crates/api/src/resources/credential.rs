//! The credentials of agents and external drivers.

use std::sync::LazyLock;

use baryon_model::{Credential, CredentialRole, Format, Record};
use baryon_watch::digest;

use crate::auth::new_secret;
use crate::collection::{Columns, create_one};
use crate::describe::{Attribute, Datum, Operation, Resource, Shape, attribute, wrapped};
use crate::http::{Call, Fault, Reply, Result, Routes};

static CREDENTIAL: LazyLock<Resource<Credential>> = LazyLock::new(|| Resource {
    attributes: vec![
        Attribute::id(),
        Attribute::name().required(),
        Attribute::description(),
        attribute("role", Shape::word(CredentialRole::ALL), |_, it: &Credential| it.role.as_str().into())
            .required(),
        attribute("routers", Shape::Bool, |_, it: &Credential| (!it.no_routers).into())
            .initial()
            .since(Format::V2),
        attribute("created_at", Shape::Time, |_, it| it.meta.created_at.into()),
    ],
    operations: &[Operation::Delete],
    ..Resource::new("credential", "credentials", "/baryon/credentials")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&CREDENTIAL);
    routes.post(CREDENTIAL.path, issue);
}

/// The token is in this answer, and nowhere else.
async fn issue(mut call: Call) -> Result<Reply> {
    let (token, mut input) = (new_secret(), wrapped(call.object()?, CREDENTIAL.name)?);
    CREDENTIAL.validate(Operation::Create, &mut input)?;
    CREDENTIAL.authorize_input(&call, Operation::Create, None, &input)?;
    input.insert("digest".into(), digest(&token).as_str().into());
    let id = create_one::<Credential>(&mut call, CREDENTIAL.command(input)?).await?;
    let record = Credential::table(&call).get(id).ok_or_else(Fault::bug)?;
    let credential = Columns::new(&CREDENTIAL, &call, &[]).datum(&call, record).with("token", token);
    Ok(Reply::ok(&Datum::from([(CREDENTIAL.name, credential)])).created())
}
