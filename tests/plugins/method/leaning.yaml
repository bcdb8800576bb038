{_target_: extras.Leaning, towards_ted: 0.5}
