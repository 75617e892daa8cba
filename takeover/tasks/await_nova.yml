- name: Wait until Nova is busy with no instance
  ansible.builtin.command:
    argv: [openstack, --os-cloud, "{{ openstack_cloud }}", server, list, --all-projects, --long, --no-name-lookup, -f, json]
  delegate_to: localhost
  become: false
  run_once: true
  when: openstack_cloud | length > 0
  changed_when: false
  register: servers
  until: servers.rc != 0 or not servers.stdout | from_json | selectattr('Task State') | list
  retries: 180
  delay: 10
