Models: []
