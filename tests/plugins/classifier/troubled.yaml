_target_: troubled.Troubled
