# Makes Neutron's API read-only, and keeps it from moving networks and routers by itself. Guests run on.
- hosts: neutron_servers
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - ansible.builtin.import_tasks: tasks/await_nova.yml

    - name: Install the filter that refuses writes
      ansible.builtin.copy: {src: neutron_read_only.py, dest: "{{ neutron_modules }}/", mode: "0644"}

    - name: Put it in front of the API
      ansible.builtin.copy:
        dest: "{{ neutron_paste }}.frozen"
        mode: "0644"
        content: |
          [filter-app:neutron]
          paste.filter_app_factory = neutron_read_only:read_only
          next = config:{{ neutron_paste }}#neutron

    - name: Use that, and turn automatic failover off
      ansible.builtin.blockinfile:
        path: "{{ neutron_conf }}"
        marker: "# {mark} OF THE FREEZE"
        block: |
          [DEFAULT]
          api_paste_config = {{ neutron_paste }}.frozen
          allow_automatic_dhcp_failover = false
          allow_automatic_l3agent_failover = false

    - name: Restart Neutron, on one server at a time
      ansible.builtin.command: "{{ restart_service }} {{ neutron_services | join(' ') }}"
      throttle: 1

    # One that began just before the freeze fails now, and Nova puts it back.
    - ansible.builtin.import_tasks: tasks/await_nova.yml
