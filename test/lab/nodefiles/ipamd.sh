#!/bin/sh
# Runs the VPC CNI's daemon once, with the settings that the test has put in cni.env.
set -eu
export ENABLE_IPv4=true MY_NODE_NAME="{{.Node.Name}}" KUBECONFIG="{{.Kubeconfig}}"
export AWS_ENDPOINT_URL_EC2="http://{{.EC2}}" AWS_EC2_METADATA_SERVICE_ENDPOINT="http://{{.Metadata}}"
export AWS_ACCESS_KEY_ID="{{.CNICaller}}" AWS_SECRET_ACCESS_KEY=simulated
export AWS_VPC_ENI_MTU=1500 AWS_VPC_K8S_CNI_LOG_FILE=/var/log/ipamd.log AWS_VPC_K8S_CNI_LOGLEVEL=info
export ENABLE_SUBNET_DISCOVERY=false DISABLE_LEAKED_ENI_CLEANUP=true DISABLE_METRICS=true IP_COOLDOWN_PERIOD=1
set -a
. ./cni.env
exec aws-k8s-agent
