# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_reconcile_global_optspecs
    string join \n diff y/yes save= plan= service= control-plane= organization= instance= stage= where= kind= n/namespace= only= allow-downgrade allow-destructive allow-unverified max-changes= retry-failed no-dry-run waves= max-in-flight= max-failures= timeout= soak= now no-wait events answer-timeout= set= o/output= color= q/quiet v/verbose expand metrics-file= config= database-url= kubeconfig= state-url= state-dir= request-timeout= concurrency= h/help V/version
end

function __fish_reconcile_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_reconcile_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_reconcile_using_subcommand
    set -l cmd (__fish_reconcile_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c reconcile -n "__fish_reconcile_needs_command" -l save -d 'With --diff: save what was shown, for --plan' -r -F
complete -c reconcile -n "__fish_reconcile_needs_command" -l plan -d 'Apply only those changes that are still exactly as in this saved plan' -r -F
complete -c reconcile -n "__fish_reconcile_needs_command" -l service -d 'Only instances of this service' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l control-plane -d 'Only instances on this control plane' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l organization -d 'Only instances of this organization' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l instance -d 'Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l stage -d 'Only instances in this stage of the config file; rest for those in none' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l where -d 'Only instances whose row has COLUMN=GLOB, or COLUMN!=GLOB' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l kind -d 'Only instances of this kind, as Kind or Kind.group' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -s n -l namespace -d 'Only instances in this namespace; - for cluster-scoped ones' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l only -d 'Only the fields from this source' -r -f -a "hardcoded\t''
plan\t''
annotations\t''"
complete -c reconcile -n "__fish_reconcile_needs_command" -l max-changes -d 'Leave for a person any field that differs on more instances of a service than this' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l waves -d 'Sizes of the first waves; the rest follow [default: 1,10%]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l max-in-flight -d 'Instances that may be written and not yet judged [default: 50]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l max-failures -d 'Failures that a service may have before its rollout halts [default: 0]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l timeout -d 'How long an instance has to become healthy, not counting the soak [default: 15m]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l soak -d 'How long it must stay healthy [default: 30s; 5m for the canary of a new version]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l answer-timeout -d 'How long a question waits before it counts as no [default: 15m]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l set -d 'With --diff: show what this hardcoded value would do; the value is JSON, or else text' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_needs_command" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_needs_command" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_needs_command" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_needs_command" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_needs_command" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_needs_command" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_needs_command" -l diff -d 'Show the diff, and write nothing'
complete -c reconcile -n "__fish_reconcile_needs_command" -s y -l yes -d 'Apply without asking'
complete -c reconcile -n "__fish_reconcile_needs_command" -l allow-downgrade -d 'Allow a lower version'
complete -c reconcile -n "__fish_reconcile_needs_command" -l allow-destructive -d 'Allow shrinking a disk, scaling to zero, and removing an object that has fields in it'
complete -c reconcile -n "__fish_reconcile_needs_command" -l allow-unverified -d 'Go on after a canary whose health cannot be verified'
complete -c reconcile -n "__fish_reconcile_needs_command" -l retry-failed -d 'Dismiss the failures and blocks of the selected services, and try again'
complete -c reconcile -n "__fish_reconcile_needs_command" -l no-dry-run -d 'Do not validate changes on the server, as with read-only credentials'
complete -c reconcile -n "__fish_reconcile_needs_command" -l now -d 'Skip windows and stages, but not the canary or a halt'
complete -c reconcile -n "__fish_reconcile_needs_command" -l no-wait -d 'Write with no canary, stages or health check; halts and windows still count'
complete -c reconcile -n "__fish_reconcile_needs_command" -l events -d 'Also record a Kubernetes Event on each changed instance'
complete -c reconcile -n "__fish_reconcile_needs_command" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_needs_command" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_needs_command" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c reconcile -n "__fish_reconcile_needs_command" -s V -l version -d 'Print version'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "status" -d 'Show each service\'s versions, health and rollout, or one instance in detail'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "check" -d 'Test the set-up, from the config file to permissions'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "history" -d 'List past runs, or show one in full'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "rollback" -d 'Undo a run, through the same diff and question'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "hold" -d 'Keep runs from writing to some instances, or list the holds'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "release" -d 'Lift a hold'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "force-delete" -d 'Remove instances that will not delete'
complete -c reconcile -n "__fish_reconcile_needs_command" -f -a "completions" -d 'Print completions for a shell'
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l max-changes -d 'Show which changes a run with this limit leaves for a person' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l service -d 'Only instances of this service' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l control-plane -d 'Only instances on this control plane' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l organization -d 'Only instances of this organization' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l instance -d 'Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l stage -d 'Only instances in this stage of the config file; rest for those in none' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l where -d 'Only instances whose row has COLUMN=GLOB, or COLUMN!=GLOB' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l kind -d 'Only instances of this kind, as Kind or Kind.group' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -s n -l namespace -d 'Only instances in this namespace; - for cluster-scoped ones' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l only -d 'Only the fields from this source' -r -f -a "hardcoded\t''
plan\t''
annotations\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l attention -d 'Only the instances that are unhealthy or need a person'
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l no-dry-run -d 'Do not validate changes on the server, as with read-only credentials'
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand status" -s h -l help -d 'Print help'
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l service -d 'Only instances of this service' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l control-plane -d 'Only instances on this control plane' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l organization -d 'Only instances of this organization' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l instance -d 'Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l stage -d 'Only instances in this stage of the config file; rest for those in none' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l where -d 'Only instances whose row has COLUMN=GLOB, or COLUMN!=GLOB' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l kind -d 'Only instances of this kind, as Kind or Kind.group' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -s n -l namespace -d 'Only instances in this namespace; - for cluster-scoped ones' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l limit -d 'How many runs to list [default: 50; all in JSON]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l prune-before -d 'Remove the finished runs that started before this date, with the old values in them' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l service -d 'Only instances of this service' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l control-plane -d 'Only instances on this control plane' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l organization -d 'Only instances of this organization' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l instance -d 'Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l stage -d 'Only instances in this stage of the config file; rest for those in none' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l where -d 'Only instances whose row has COLUMN=GLOB, or COLUMN!=GLOB' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l kind -d 'Only instances of this kind, as Kind or Kind.group' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -s n -l namespace -d 'Only instances in this namespace; - for cluster-scoped ones' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand history" -s h -l help -d 'Print help'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l since -d 'Undo this run and all later ones, within the selectors' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l save -d 'With --diff: save what was shown, for --plan' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l plan -d 'Apply only those changes that are still exactly as in this saved plan' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l service -d 'Only instances of this service' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l control-plane -d 'Only instances on this control plane' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l organization -d 'Only instances of this organization' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l instance -d 'Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l stage -d 'Only instances in this stage of the config file; rest for those in none' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l where -d 'Only instances whose row has COLUMN=GLOB, or COLUMN!=GLOB' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l kind -d 'Only instances of this kind, as Kind or Kind.group' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -s n -l namespace -d 'Only instances in this namespace; - for cluster-scoped ones' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l only -d 'Only the fields from this source' -r -f -a "hardcoded\t''
plan\t''
annotations\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l max-changes -d 'Leave for a person any field that differs on more instances of a service than this' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l waves -d 'Sizes of the first waves; the rest follow [default: 1,10%]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l max-in-flight -d 'Instances that may be written and not yet judged [default: 50]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l max-failures -d 'Failures that a service may have before its rollout halts [default: 0]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l timeout -d 'How long an instance has to become healthy, not counting the soak [default: 15m]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l soak -d 'How long it must stay healthy [default: 30s; 5m for the canary of a new version]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l answer-timeout -d 'How long a question waits before it counts as no [default: 15m]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l diff -d 'Show the diff, and write nothing'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -s y -l yes -d 'Apply without asking'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l allow-downgrade -d 'Allow a lower version'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l allow-destructive -d 'Allow shrinking a disk, scaling to zero, and removing an object that has fields in it'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l allow-unverified -d 'Go on after a canary whose health cannot be verified'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l retry-failed -d 'Dismiss the failures and blocks of the selected services, and try again'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l no-dry-run -d 'Do not validate changes on the server, as with read-only credentials'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l now -d 'Skip windows and stages, but not the canary or a halt'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l no-wait -d 'Write with no canary, stages or health check; halts and windows still count'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l events -d 'Also record a Kubernetes Event on each changed instance'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand rollback" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l reason -d 'Why, for whoever comes across it' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l until -d 'When it ends by itself, as a date or a time such as 3d [default: never]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l only -d 'Only the fields from this source' -r -f -a "hardcoded\t''
plan\t''
annotations\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l service -d 'Only instances of this service' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l control-plane -d 'Only instances on this control plane' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l organization -d 'Only instances of this organization' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l instance -d 'Only this instance, as NAME, NAMESPACE/NAME or CONTROL_PLANE/NAMESPACE/NAME' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l stage -d 'Only instances in this stage of the config file; rest for those in none' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l where -d 'Only instances whose row has COLUMN=GLOB, or COLUMN!=GLOB' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l kind -d 'Only instances of this kind, as Kind or Kind.group' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -s n -l namespace -d 'Only instances in this namespace; - for cluster-scoped ones' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand hold" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand release" -s h -l help -d 'Print help'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l kind -d 'Its kind, where two kinds share the name' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l grace -d 'The controller\'s time to delete it before force is used [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l timeout -d 'How long to wait on while a deprovision is still running [default: 15m]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l answer-timeout -d 'How long the question waits before it counts as no [default: 15m]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l diff -d 'Say why it is stuck, and delete nothing'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -s y -l yes -d 'Do not ask'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l even-if-live -d 'With --yes: also delete an instance that is not already being deleted'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l all-finalizers -d 'Also remove finalizers that are not the platform\'s own'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand force-delete" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -s o -l output -d 'The format of the result' -r -f -a "text\t''
json\t''
markdown\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l color -d 'When to use colour; auto also obeys NO_COLOR [default: auto]' -r -f -a "auto\t''
always\t''
never\t''"
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l metrics-file -d 'Write Prometheus metrics to this file, also when the run fails' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l config -d 'The config file [env: RECONCILE_CONFIG] [default: ~/.config/reconcile/config.yaml]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l database-url -d 'The portal\'s database, as postgres://... or sqlite:PATH [env: RECONCILE_DATABASE_URL]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l kubeconfig -d 'The kubeconfig for contexts that the config file names [env: KUBECONFIG]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l state-url -d 'The state store that a team shares, as postgres://... [env: RECONCILE_STATE_URL] [default: a file in --state-dir]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l state-dir -d 'Where backups and the default state store go [env: RECONCILE_STATE_DIR] [default: ~/.local/state/reconcile]' -r -F
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l request-timeout -d 'How long one request may take [default: 30s]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l concurrency -d 'Requests at a time for each control plane [default: 32]' -r
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -s q -l quiet -d 'Show no progress, and no text at all when there is nothing to report'
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -s v -l verbose -d 'Log each request to stderr'
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -l expand -d 'Show each instance on its own, not in groups'
complete -c reconcile -n "__fish_reconcile_using_subcommand completions" -s h -l help -d 'Print help'
