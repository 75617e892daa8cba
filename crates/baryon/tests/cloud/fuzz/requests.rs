//! Query strings and bodies, sent to a real server. It answers a panic with 500.

use baryon_lab::{Reply, Server};
use reqwest::blocking::RequestBuilder;
use serde_json::json;

use super::fuzz;
use crate::BARYON;

fn is_accepted(request: RequestBuilder) -> bool {
    match Reply::to(request) {
        Ok(reply) => {
            assert!(reply.status < 500, "{reply:?}");
            reply.status < 300
        }
        // The client itself refuses a URL that is too long.
        Err(error) if error.is_builder() => false,
        Err(error) => panic!("{error:?}"),
    }
}

#[test]
fn query_strings() {
    let server = Server::builder(BARYON).start();
    let network = server.api.network("net");
    server.api.subnet(&network, "10.0.0.0/24");
    let ports = [(); 3].map(|()| server.api.port_with(&network, json!({"name": "é"})));
    let paged =
        format!("ports?limit=2&marker={}&page_reverse=True&sort_key=name&sort_dir=desc", ports[1].id());
    let samples = [
        &paged,
        "ports?fixed_ips=ip_address%3D10.0.0.3&fixed_ips=ip_address_substr=0.0&fields=id&mac_address=fa:16:3e:00:00:01",
        "networks?tags=a,b&not-tags-any=c&shared=false&mtu=1500&provider:network_type=vxlan&name=net&name=",
        "subnets?cidr=10.0.0.0/24&ip_version=4&changed_since=2020-01-01T00:00:00Z&revision_number=1",
        "security-group-rules?protocol=tcp&port_range_min=1&direction=ingress&sort_key=id&sort_dir=asc&limit=1",
    ];
    let words = [
        "&",
        "=",
        ",",
        "+",
        "%00",
        "%ff",
        "%3D",
        "limit",
        "marker",
        "fields",
        "sort_key",
        "&sort_key=id&sort_dir=asc",
        "fixed_ips",
        "tags",
        "id",
        "status",
        "null",
        "True",
        "9223372036854775807",
        "9999-12-31T23:59:60Z",
        "::/0",
    ];
    fuzz(800, &samples, &words, |path| {
        is_accepted(server.api.request("GET", &format!("/v2.0/{}", &path[..path.floor_char_boundary(9000)])))
    });
}

#[test]
fn request_bodies() {
    let server =
        Server::builder(BARYON).config("[quotas]\nquota_network=-1\nquota_subnet=-1\nquota_port=-1").start();
    let group = server.api.group("group");
    let samples = [
        r#"subnets {"subnet":{"network_id":"NET","ip_version":4,"cidr":"10.0.0.0/24","gateway_ip":"10.0.0.1",
"allocation_pools":[{"start":"10.0.0.2","end":"10.0.0.9"}],"host_routes":[{"destination":"0.0.0.0/0","nexthop":"10.0.0.1"}]}}"#,
        r#"subnets {"subnet":{"network_id":"NET","ip_version":6,"cidr":"fd00::/64","ipv6_address_mode":"slaac"}}"#,
        r#"ports {"port":{"network_id":"NET","mac_address":"fa:16:3e:00:00:01","binding:profile":{"a":1},
"allowed_address_pairs":[{"ip_address":"10.0.0.0/24"}],"extra_dhcp_opts":[{"opt_name":"mtu","opt_value":"1"}]}}"#,
        r#"subnetpools {"subnetpool":{"name":"a","prefixes":["10.0.0.0/8"],"min_prefixlen":8,"default_prefixlen":24}}"#,
        r#"security-group-rules {"security_group_rule":{"security_group_id":"GROUP","direction":"ingress","protocol":"tcp",
"port_range_min":1,"port_range_max":22,"remote_ip_prefix":"10.0.0.0/24"}}"#,
    ];
    let words = [
        "null",
        "true",
        "[",
        "[]",
        "{}",
        "1",
        "6",
        "31",
        "32",
        "33",
        "127",
        "128",
        "255",
        "1e99",
        "0.0.0.0",
        "icmp",
        "255.255.255.255",
        "::",
        "ffff",
        r"\u0000",
    ];
    fuzz(400, &samples, &words, |text| {
        let (collection, body) = text.split_once(' ').unwrap_or_default();
        let Some(collection) =
            samples.iter().find_map(|it| it.split(' ').next().filter(|it| *it == collection))
        else {
            return false;
        };
        let body = if body.contains("NET") {
            body.replace("NET", server.api.network("net").id())
        } else {
            body.into()
        };
        is_accepted(server.api.request("POST", collection).body(body.replace("GROUP", group.id())))
    });
}
