# Switches the hosts from Neutron's agents to Baryon's, one at a time, and stops at the first that fails.
# Each needs the package baryon. It is safe to run again.
- hosts: compute_nodes:!network_nodes
  gather_facts: false
  serial: "{{ at_once | default(1) }}"
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/switch_host.yml

# Last, because their routers and DHCP servers have no agent until every host has switched.
- hosts: network_nodes
  gather_facts: false
  serial: "{{ at_once | default(1) }}"
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/switch_host.yml
