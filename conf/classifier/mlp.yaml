_target_: sklearn.neural_network.MLPClassifier
hidden_layer_sizes: [200]
max_iter: 1000
