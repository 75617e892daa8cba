//! The outside DNS service. Its login is in the same section.

use baryon_model::{Text, words};
use url::Url;

use crate::Result;
use crate::key::keys;
use crate::reader::Reader;
use crate::value::parsed;

words!(DnsDriver { Designate = "designate" });
parsed!(DnsDriver);

keys! {
    Designate {
        /// `designate` publishes the names of ports and floating IPs there.
        external_dns_driver: Option<DnsDriver> = "", section("DEFAULT");
        /// Designate's URL, in place of the catalog's.
        url: Option<Url> = "";
        /// Whether each address also gets a PTR record, in a zone of the login's own project.
        allow_reverse_dns_lookup: bool = "true";
        /// The prefix length of such a zone for IPv4: 8, 16 or 24.
        ipv4_ptr_zone_prefix_size: usize = "24";
        /// And for IPv6: a multiple of 4, from 4 to 124.
        ipv6_ptr_zone_prefix_size: usize = "120";
        /// The contact of those zones. By default `admin@` and the domain of the zone's first name.
        ptr_zone_email: Option<Text> = "";
    }
}

impl Designate {
    pub(super) fn check(&self, reader: &Reader) -> Result<()> {
        let (v4, v6) = (self.ipv4_ptr_zone_prefix_size, self.ipv6_ptr_zone_prefix_size);
        reader.refuse_if(
            ![8, 16, 24].contains(&v4),
            "designate",
            "ipv4_ptr_zone_prefix_size",
            "must be 8, 16 or 24",
        )?;
        let fits = v6.is_multiple_of(4) && (4..=124).contains(&v6);
        reader.refuse_if(
            !fits,
            "designate",
            "ipv6_ptr_zone_prefix_size",
            "must be a multiple of 4, from 4 to 124",
        )
    }
}
