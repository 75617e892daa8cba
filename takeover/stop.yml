# Stops Neutron's servers and workers.
- hosts: neutron_servers
  gather_facts: false
  tasks:
    - name: Stop Neutron
      ansible.builtin.command: "{{ stop_service }} {{ neutron_services | join(' ') }}"
