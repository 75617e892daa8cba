# Stops Neutron's servers and workers, and the metadata agents that ask them.
- hosts: neutron_servers
  gather_facts: false
  tasks:
    - name: Stop Neutron
      ansible.builtin.command: "{{ stop_service }} {{ neutron_services | join(' ') }}"

- hosts: network_nodes
  gather_facts: false
  tasks:
    - name: Stop Neutron's metadata agent
      ansible.builtin.command: "{{ stop_service }} {{ metadata_agents | join(' ') }}"
      when: metadata_agents | length > 0
