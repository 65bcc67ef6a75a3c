SELECT cp.name AS control_plane, org.namespace, inst.name,
       ({api} ->> 'group') || '/' || ({api} ->> 'version') AS api_version,
       {api} ->> 'kind' AS kind,
       svc.slug AS service, org.name AS organization,
       ctx.hardcoded_parameters AS hardcoded,
       cplan.name AS plan, cplan.cpu_requests, cplan.cpu_limits,
       cplan.memory_requests, cplan.memory_limits,
       CASE WHEN trim(org.odoo_sale_order_name) <> '' THEN
         {json_object}('billing.servala.com/salesOrderID', trim(org.odoo_sale_order_name))
       END AS annotations
FROM core_serviceinstance inst
JOIN core_organization org ON org.id = inst.organization_id
JOIN core_controlplanecrd ctx ON ctx.id = inst.context_id
JOIN core_controlplane cp ON cp.id = ctx.control_plane_id
JOIN core_servicedefinition def ON def.id = ctx.service_definition_id
JOIN core_service svc ON svc.id = def.service_id
LEFT JOIN core_computeplanassignment asg ON asg.id = inst.compute_plan_assignment_id
LEFT JOIN core_computeplan cplan ON cplan.id = asg.compute_plan_id
