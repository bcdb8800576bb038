path: ${oc.env:APPLICATIONS}
label: decision
explanation: reason
drop: [region]
