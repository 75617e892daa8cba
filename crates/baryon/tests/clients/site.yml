# Two tiers behind one router. The tag `build` makes them, and `remove` takes them away.
- hosts: all
  gather_facts: false
  vars:
    tiers: {web: 10.0.1, db: 10.0.2}
  tasks:
    - tags: build
      block:
        - openstack.cloud.network:
            name: "{{ item }}"
          loop: "{{ tiers | list }}"
        - openstack.cloud.subnet:
            name: "{{ item }}"
            network: "{{ item }}"
            cidr: "{{ tiers[item] }}.0/24"
            allocation_pools: [{start: "{{ tiers[item] }}.100", end: "{{ tiers[item] }}.200"}]
            dns_nameservers: [192.0.2.1, 192.0.2.53]
          loop: "{{ tiers | list }}"
          register: subnets
        - openstack.cloud.router:
            name: edge
            network: public
            interfaces: "{{ tiers | list }}"
        - openstack.cloud.security_group:
            name: web
        - openstack.cloud.security_group_rule:
            security_group: web
            protocol: tcp
            port_range_min: 443
            port_range_max: 443
            remote_ip_prefix: 0.0.0.0/0
        - openstack.cloud.port:
            name: guest
            network: web
            security_groups: [web]
            fixed_ips: [{ip_address: 10.0.1.10, subnet_id: "{{ subnets.results[0].subnet.id }}"}]
            allowed_address_pairs: [{ip_address: 10.0.1.9, mac_address: "fa:16:3e:00:00:09"}]

    - tags: remove
      block:
        - openstack.cloud.port: {name: guest, state: absent}
        - openstack.cloud.security_group: {name: web, state: absent}
        - openstack.cloud.router: {name: edge, state: absent}
        - openstack.cloud.network: {name: "{{ item }}", state: absent}
          loop: "{{ tiers | list }}"
